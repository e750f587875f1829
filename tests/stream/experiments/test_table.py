import csv
import io

import pytest
from markdown_it import MarkdownIt

from tagstream.posts.errors import InputError
from tagstream.stream.findings.table import Column, Table, count_column, figure_column

NAMES = ["007", "c++", 'a "b', "a,b", "<b>x</b>", "a|b", "*a* _b_ bll_c", "[a](b)", "&lt;", "`a\\`"]
FORMULAS = ["=1+1", "+1", "-1", "@a", " =1", "\tx"]


def named(names):
    return Table(names[0], [Column(names[0]), figure_column("F")], [[n, -0.5] for n in names])


def test_csv_keeps_text_and_disarms_formulas_but_not_numbers():
    text = named(FORMULAS + NAMES).csv()
    header, *rows = csv.reader(io.StringIO(text, newline=""))
    assert header == ["'=1+1", "F"]
    assert rows == [[name, "-0.5"] for name in [f"'{name}" for name in FORMULAS] + NAMES]


def test_markdown_renders_each_name_as_that_text():
    tokens = MarkdownIt("commonmark").enable("table").parse(named([*NAMES, "a\nb"]).markdown())
    cells = [tokens[at + 1].children for at, token in enumerate(tokens) if token.type == "td_open"]
    assert {child.type for cell in cells for child in cell} == {"text"}
    assert ["".join(child.content for child in cell) for cell in cells[::2]] == [*NAMES, "a\\nb"]


def test_latex_escapes_commands_and_what_would_follow_a_row():
    text = named(["x", r"\input{a_b}", "[5%] & $#", "*--~^"]).latex()
    assert r"\textbackslash{}input\{a\_b\} & -0.5000 \\" in text
    assert r"{[}5\%] \& \$\# & -0.5000 \\" in text
    assert r"{*}-{}-\textasciitilde{}\textasciicircum{} & " in text


def test_the_best_figures_are_bold_and_missing_ones_a_dash():
    columns = [Column("Model"), figure_column("F", best=max), count_column("Posts")]
    table = Table("T", columns, [["a", 0.25, 1000], ["b", None, 0], ["c", 0.1, 2]], ["Note."])
    assert table.markdown().splitlines()[3:] == [
        "| --- | ---: | ---: |",
        "| a | **0.2500** | 1,000 |",
        "| b | - | 0 |",
        "| c | 0.1000 | 2 |",
        "",
        "Note.",
    ]
    assert r"\caption{T. Note.}" in table.latex()
    assert r"a & \textbf{0.2500} & 1,000 \\" in table.latex()
    assert table.csv().splitlines()[1:3] == ["a,0.25,1000", "b,,0"]


def test_saving_spares_the_input(tmp_path):
    (posts := tmp_path / "results.csv").write_text("posts")
    with pytest.raises(InputError, match="is the input"):
        named(NAMES).save(tmp_path / "results", inputs=[posts.stat()])
    assert posts.read_text() == "posts"
