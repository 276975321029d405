async def check(n):
    assert n % 2


async def test_a_filter_on_a_group_keeps_to_its_members(virtual, ask, autojump_clock):
    groups = [await virtual.map(check, range(6)) for _ in range(3)]
    await virtual.wait(*groups)

    async def failed():
        found = await ask("page.rows", group=groups[1].id, status="failed")
        assert found.total == len(found.rows)
        return {row.id for row in found.rows}

    assert await failed() == {"job-7", "job-9", "job-11"}
    await groups[1].remove("job-9")
    assert await failed() == {"job-7", "job-11"}
