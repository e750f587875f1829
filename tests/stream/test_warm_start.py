import json

import pytest
from click.testing import CliRunner

from tagstream import replay, stream
from tagstream.cli.main import program
from tagstream.models.registry import named
from tagstream.posts.source import Arrivals
from tagstream.transport.output import Publisher
from tests.support.kafka import Listed, some_posts
from tests.support.outcomes import Favourites, figures

POSTS = some_posts(400)
CUT = next(n for n in range(200, 400) if POSTS[n - 1].time == POSTS[n].time)  # within a tie


def scoring_from_the_cut(models):
    return stream.evaluate(Listed(POSTS, roles=[2] * CUT + [3] * (400 - CUT)), models)


@pytest.mark.parametrize("repeated", [0, 50])
def test_history_is_learned_once_and_never_scored(repeated):
    evaluation = stream.Evaluation(named(["bll", Favourites()]), stream.Settings())
    evaluation.warm_start(Arrivals(POSTS[:CUT]))
    result = evaluation.run(Arrivals(POSTS[CUT - repeated :], 30))
    assert (
        figures(result)["models"] == figures(scoring_from_the_cut(["bll", Favourites()]))["models"]
    )
    assert (result.posts, result.late) == (400 - CUT, 0)
    assert [caveat[:10] for caveat in result.caveats] == ["50 post(s)"] * bool(repeated)


@pytest.mark.parametrize("differs", ["resource", "text"])
def test_other_posts_of_that_user_day_and_tags_are_not_taken_for_repeats(differs, tmp_path):
    def posts(*numbers):
        rows = (f'u,2020-01-31,"a,b",n{n}' for n in numbers)
        (tmp_path / "posts.csv").write_text("\n".join([f"user,time,tags,{differs}", *rows]))
        return replay.read(tmp_path / "posts.csv")

    evaluation = stream.Evaluation(named("bll"), stream.Settings())
    evaluation.warm_start(posts(3))
    assert evaluation.run(posts(*range(6))).posts == 5


@pytest.mark.parametrize("exported", [True, False])
def test_live_topic_of_other_peoples_json_follows_a_file(cluster, topic, tmp_path, exported):
    theirs = [
        json.dumps({"by": {"k": p.user}, "url": p.resource, "time": p.time, "tags": p.tags})
        for p in POSTS
    ]
    file = tmp_path / "history.jsonl"
    if exported:
        file.write_text("\n".join(theirs[:CUT]))
    else:
        replay.write(Arrivals(POSTS[:CUT]), file)
    command = f"evaluate --kafka {cluster.address} --topic {topic} --stop-at-end -m bll --json"
    options = ["--user-field", "by.k", "--warm-start", file, "--checkpoint", tmp_path / "saved"]
    pause = next(n for n in range(300, 400) if POSTS[n - 1].time < POSTS[n].time)
    for part in (theirs[CUT - 20 : pause], theirs[pause:]):
        with Publisher(cluster, topic) as publisher:
            publisher.publish([line.encode() for line in part])
        done = CliRunner().invoke(program, [*command.split(), *map(str, options)])
        assert done.exit_code == 0, done.exception
    assert "Resuming" in done.stderr and "Warm start" not in done.stderr
    wanted = figures(scoring_from_the_cut(["bll"]))["models"]
    assert figures(json.loads(done.stdout))["models"] == wanted
