"""Single files without a header: TagRec's, CiteULike's, and the PINTS crawls."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from tagstream.posts.arrays import parallel
from tagstream.replay.files.formats.splitting import a_tag_a_row, lines_of, split
from tagstream.replay.files.lines import Lines, Text
from tagstream.replay.files.rows import Rows, Table
from tagstream.replay.options import ReadOptions

_TOPICS_LEAK = (
    "The file's own topics were used. If they were fitted on all of its tags, as is usual, "
    "they leak the answers."
)


def tagrec(text: Text, options: ReadOptions) -> Table:
    """`"user";"resource";"seconds";"tag,tag";"topic,topic"`. Nothing in a field is escaped."""
    wanted = {"user": 0, "resource": 1, "time": 2, "tags": 3}
    if options.use_topics:
        wanted["topics"] = 4

    def parse(lines: Lines) -> Rows:
        rows = lines.rows()
        rows["line"] = line = pc.ascii_rtrim(rows["line"], "; \t")
        quoted = np.asarray(pc.starts_with(line, '"')) & np.asarray(pc.ends_with(line, '"'))
        rows.reject(~quoted, "malformed row", "it does not start and end with a quote")
        rows["line"] = pc.utf8_slice_codeunits(rows["line"], 1, -1)
        if options.use_topics:  # some lines end after the tags
            rows["line"] = pc.binary_join_element_wise(rows["line"], '";"', "")
        return split(rows, '";"', wanted)

    return Table.fixed(
        "TagRec's format",
        lambda: parallel(parse, text.blocks()),
        replace(options.fields, tag_separator=options.fields.tag_separator or ","),
        *["topics"] * options.use_topics,
        caveats=(_TOPICS_LEAK,) if options.use_topics else (),
    )


def citeulike(text: Text, options: ReadOptions) -> Table:
    return _assignments("CiteULike", text, options, "|", "resource user time tags")


def pints(text: Text, options: ReadOptions) -> Table:
    return _assignments("a PINTS crawl", text, options, "\t", "time user resource tags")


def _assignments(name: str, text: Text, options: ReadOptions, mark: str, order: str) -> Table:
    wanted = {field: position for position, field in enumerate(order.split())}
    return Table.fixed(
        name,
        lambda: (split(rows, mark, wanted, width=4) for rows in lines_of(text)),
        a_tag_a_row(options),
        drops_machine_tags=True,
    )
