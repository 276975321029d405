from tests.page.asking import result_of


async def check(n):
    assert n % 2


async def test_a_filter_on_a_group_keeps_to_its_members(owner, store):
    session = await owner.session("test")
    groups = [await session.map(check, range(6)) for _ in range(3)]
    await session.wait(*groups)

    async def failed():
        found = await result_of(store, "page.rows", group=groups[1].id, status="failed")
        assert found["total"] == len(found["rows"])
        return {row["id"] for row in found["rows"]}

    assert await failed() == {"job-7", "job-9", "job-11"}
    await groups[1].remove("job-9")
    assert await failed() == {"job-7", "job-11"}
