from tagstream.posts import Post, role
from tagstream.posts.batch import Batch

PLAIN = Post("u", "r", 1.0, ("a",), "So #true")
WITH_BODY = PLAIN._replace(body="In C# #a")


def test_only_posts_with_bodies_give_a_batch_that_column():
    assert "body" not in Batch.of([PLAIN]).columns.schema.names
    assert list(Batch.of([PLAIN, WITH_BODY])) == [PLAIN, WITH_BODY]


def test_batches_with_different_optional_columns_can_be_joined():
    first = Batch.of([PLAIN]).replace(role=[role.LEARN], suggested=[["b"]])
    joined = Batch.concat([first, Batch.of([WITH_BODY])])
    assert list(joined) == [PLAIN, WITH_BODY]
    assert joined.roles.tolist() == [role.LEARN, role.BOTH]
    assert joined.columns["suggested"].to_pylist() == [["b"], []]


def test_hashtags_are_cut_from_a_query_but_not_from_a_record():
    query = WITH_BODY.to_query()
    assert (query["text"], query["body"]) == ("So ", "In C# ")
    assert WITH_BODY.to_query(keep_hashtags=True)["body"] == "In C# #a"
    assert Post.from_record(WITH_BODY.to_record()) == WITH_BODY
