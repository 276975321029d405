"""A folder as dsh-lt-tasks leaves it: seven documents with Chinese headings."""

import json
import time
from pathlib import Path

import pytest

from callboard import CallboardError, StaleError

NEW = {
    "handoff": "# 对接文档\n\n",
    "goal": "# 目标\n\n做一台温控器。\n",
    "frozen": "# 已确认不可修改列表\n\n",
    "state": "# 当前状态\n\n## 下一步\n\n（待写）\n\n## 任务清单\n\n- [ ] （待列）\n",
    "log": "# 推进流水\n\n",
    "notes": (
        "# 备忘\n\n## 阻塞项\n\n- [ （暂无阻塞） ]\n\n## 审查记录\n\n（待记录）\n\n"
        "## 错误汇总\n\n（待记录）\n\n## 参考资料\n"
    ),
    "index": "# 完整工作流目录\n\n- 旧文件\n",
}
USED = NEW | {
    "handoff": (
        "# 对接文档\n\n<!-- auto:begin -->\n## 产出工作区\n某处\n\n### 关键决策（最近）\n"
        "- 2026-09-01 选用热敏电阻\n\n## 其余档案\n- 目标\n<!-- auto:end -->\n\n"
        "## 人工补充（工具不覆盖）\n周五不上电。\n"
    ),
    "goal": "# 目标\n\n做一台温控器。\n\n## 里程碑\n- M1 样机：#1 #2\n",
    "frozen": (
        "# 已确认不可修改列表\n\n## 一、禁提方案\n- 双金属片\n\n## 背景\n- 外壳是铝的\n\n"
        "<!-- frozen:begin -->\n## 工具冻结项（只记事实）\n- [禁改] 供电 12 V（2026-09-01）\n"
        "<!-- frozen:end -->\n"
    ),
    "state": (
        "# 当前状态\n\n## 下一步\n\n焊板。\n\n## 任务清单\n\n## 进行中\n"
        "- [x] #1 画图 —— 已完成\n[~] #2 焊板\n"
    ),
    "log": "# 推进流水\n\n## 2026-09-01T08:00:00.000Z\n总结：画完了图\n改动文件：\n  - a.sch\n",
    "notes": NEW["notes"].replace("（暂无阻塞）", "缺烙铁"),
}


@pytest.fixture
async def lay_out(owner, tmp_path):
    await owner.configure_tasks(library=tmp_path / "library")
    (folder := tmp_path / "library" / "温控器").mkdir(parents=True, exist_ok=True)
    (workspace := tmp_path / "lt-task-001-温控器").mkdir()

    def lay_out(documents, more):
        fields = f"id: 温控器\nname: 温控器\nstatus: active\nworkspacePath: {workspace}\n{more}"
        for name, text in (documents | {"meta": f"---\n{fields}\n---\n\n"}).items():
            (folder / f"{name}.md").write_text(text)
        return folder

    return lay_out


async def test_placeholders_are_not_content_and_give_way_to_it(owner, lay_out):
    folder = lay_out(NEW, "version: 1\nlastSessionId: -\nnextItemId: -\nitemsSig: -")
    [info] = await owner.tasks()
    assert (info.name, info.total, info.next, info.last_session) == ("温控器", 0, "", None)
    task = await (await owner.session("me")).task("温控")
    found = await task.advance()
    assert [*found.blockers, *found.errors, *found.reviews, *found.problems] == []

    await task.save(
        "开工", next="画图", items=["画图"], blockers=["a"], errors=["b"], reviews=["c"]
    )

    state, notes = ((folder / f"{name}.md").read_text() for name in ("state", "notes"))
    assert state == NEW["state"].replace("（待写）", "画图").replace("（待列）", "#1 画图")
    assert [row[-1] for row in notes.split("\n") if row] == list("忘项a录c总b料")


async def test_a_task_in_progress_goes_on_where_it_was(owner, lay_out):
    folder = lay_out(USED, "version: 7\nnextItemId: 5\nitemsSig: 1:x,2:t")
    task = await (await owner.session("me")).task("温控器")
    found = await task.advance()
    assert (found.task.next, found.goal, found.by_hand) == (
        "焊板。",
        "做一台温控器。",
        "周五不上电。",
    )
    assert (found.blockers, found.milestones[0].closed, found.problems) == (["缺烙铁"], 1, [])
    assert [fact.hard for fact in found.facts] == [True, False, True]

    assert await task.freeze("供电 12 V") == []
    await task.freeze("继电器", section="禁提")
    await task.freeze("重 80 g", section="背景")
    saved = await task.complete(
        "试了 12V", items=["[x] #2", "装壳"], decisions=["用螺丝"], frozen=["孔距 4 cm"]
    )

    assert (saved.task.version, saved.items.added, saved.items.closed) == (8, [5], [2])
    assert "12 V" in saved.warnings[0]
    texts = {name: (folder / f"{name}.md").read_text() for name in USED}
    for name in ("goal", "frozen", "state", "notes"):
        assert texts[name].count("\n## ") == USED[name].count("\n## ")
    order = ["双金属片", "继电器", "背景", "80 g", "frozen:begin", "孔距", "frozen:end"]
    assert sorted(order, key=texts["frozen"].index) == order
    assert texts["handoff"].index("选用热敏电阻") < texts["handoff"].index("用螺丝")
    assert texts["handoff"].endswith(USED["handoff"].partition("auto:end")[2])
    assert texts["log"].startswith(USED["log"])
    assert texts["index"].startswith("# 完整工作流目录\n")
    assert "旧文件" not in texts["index"]
    assert "- 画完了图\n" in Path(saved.lessons).read_text()


async def test_its_lock_is_respected(owner, lay_out):
    lock = {"sessionId": "window-2", "ts": round(time.time() * 1000)}
    (lay_out(NEW, "version: 1") / ".lock").write_text(json.dumps(lock))
    with pytest.raises(StaleError, match="window-2"):
        await (await (await owner.session("me")).task("温控器")).advance()


async def test_the_older_layout_is_never_taken_for_a_task_with_nothing_to_do(owner, lay_out):
    older = {
        "goal": NEW["goal"],
        "next": "# 下次推进主要内容\n\n焊板。\n",
        "tasklist": "- [ ] 焊板\n",
    }
    folder = lay_out(older, "version: 3")
    [info] = await owner.tasks()
    assert (info.status, "next.md" in info.problem) == ("damaged", True)
    task = await (await owner.session("me")).task("温控器")
    with pytest.raises(CallboardError, match="older layout"):
        await task.save("开工")
    assert not (folder / "state.md").exists()

    (folder / "state.md").write_text("## Next step\n\n焊板。\n")
    (folder / "next.md").unlink()
    found = await task.advance()
    assert (found.task.next, found.problems[0][:21]) == ("焊板。", "Not read: tasklist.md")
