"""How format 1 wrote Callboard's public classes and functions in a key's digest.

A digest is a hash, so these cannot be worked out from it. They describe that format, and not this
code: no move changes them, and nothing is ever added.
"""

import inspect
from typing import Any

from callboard.kernel.naming import lasting_name

_NAMES = {
    "agent.agent": "Agent Happening",
    "agent.loop": "AgentInterruptedError",
    "agent.models.anthropic": "AnthropicModel",
    "agent.models.model": "Completion ContextTooLongError KeyRefusedError "
    "Model ModelError Prompt RateLimitedError ToolSchema TransientModelError",
    "agent.models.naming": "model_named",
    "agent.models.openai": "OpenAIModel",
    "agent.models.scripted": "ScriptedModel call",
    "agent.policy": "Policy",
    "agent.tools.catalogue": "system_prompt tool_schemas",
    "agent.tools.functions": "tool",
    "api.ahead": "Schedule",
    "api.conditions": "all_of any_of signal timer",
    "api.group": "Group GroupBlock",
    "api.job": "Job JobError",
    "api.learning": "Learning",
    "api.runtime": "Runtime",
    "api.session": "Session",
    "api.snapshot": "Snapshot",
    "api.task": "Task",
    "api.team": "Team",
    "api.wait": "Wait",
    "approvals.ops": "ApprovalInfo",
    "conversations.messages": "Letter Sent",
    "conversations.ops": "AgentInfo",
    "conversations.values": "Budget Message Prices Settings ToolCall Usage",
    "goals.ops": "GoalInfo",
    "handoff.actor": "Health",
    "handoff.deciding": "Advice",
    "handoff.ops": "ChainInfo",
    "handoff.settings": "HandoffSettings",
    "handoff.state": "Link LogLine",
    "jobs.events": "Failure Process Progress",
    "jobs.functions.attempt": "RunningJob current_job",
    "jobs.groups.ops": "GroupInfo",
    "jobs.info": "AttemptInfo JobInfo",
    "jobs.output.files": "Chunk",
    "jobs.output.ops": "OutputPage",
    "jobs.pools.ops": "PoolInfo",
    "kernel.pruning": "Pruned",
    "learning.evidence": "Evidence",
    "learning.queue": "QueueEntry Topic",
    "learning.routing": "Route",
    "learning.status": "LearningRecord LearningStatus",
    "schedules.events": "Recurrence",
    "schedules.ops": "ScheduleInfo",
    "sessions.ops": "SessionInfo",
    "surfaces.opening": "connect open_runtime",
    "tasks.history.values": "Change Diff Restored Skipped Version",
    "tasks.values": "Briefing Deletion Document Fact Hold Item ItemChanges "
    "LibraryInfo Milestone Passage Reference Saved TaskInfo",
    "teams.events": "Worktree",
    "teams.info": "MemberInfo TeamInfo TicketInfo",
    "teams.state": "Entry",
    "waits.ops": "LeafInfo Outcome",
    "waits.plan": "Condition",
    "writeback.records": "Kind Records Update",
    "writeback.values": "Proposal Receipt Standing Write",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}
_OPTIONAL_FIELDS = {
    "Advice": "notice proposal",
    "Agent": "instructions tools policy queues budget effort cwd models card max_steps "
    "confirm_handoff observe",
    "ApprovalInfo": "plan",
    "Budget": "tokens depth subagents concurrency",
    "Chunk": "data dropped",
    "Completion": "usage stop",
    "Condition": "mode count successes fail_fast",
    "Entry": "text",
    "Failure": "traceback",
    "HandoffSettings": "policy asking window compact_percent max_bytes max_compactions "
    "confirm_timeout_s rearm_percent turns max_input_chars "
    "max_summary_tokens summary_timeout_s summary_effort plan_first drain_s "
    "save_briefs folder successor",
    "Happening": "text message",
    "JobInfo": "exit_code signal reason error command cwd function agent pid queue worker key "
    "reused detached orphaned cancelling run group pool waiting_for queue_position "
    "attempt earlier_attempts progress started_at ended_at elapsed_s silent_s "
    "output_bytes dropped_bytes leftovers escaped",
    "Kind": "updatable",
    "LeafInfo": "ok stored_value nested",
    "LearningRecord": "due_on marker",
    "Letter": "repeated",
    "Link": "path",
    "Message": "text calls call_id is_error parks file sender native",
    "Outcome": "ended_at deadline",
    "Policy": "permissions allow ask wait",
    "Prices": "cached cache_write",
    "Progress": "done total message",
    "Prompt": "card effort max_output purpose",
    "Proposal": "identity",
    "QueueEntry": "stale",
    "Receipt": "commit changed undo proposal plan approval",
    "Records": "root authority",
    "Recurrence": "every_s cron zone",
    "Saved": "lessons",
    "Settings": "model effort permissions tools cwd",
    "TaskInfo": "version workspace closed total next hold last_session created_at saved_at problem",
    "TicketInfo": "warnings",
    "ToolCall": "arguments",
    "Usage": "input_tokens output_tokens cached_tokens cache_write_tokens",
    "Write": "action sha256",
}
_STARTS = {"api.starts:StartsJobs": "run spawn"}
_TASKS = {"api.task:HasTasks": "create_task task tasks configure_tasks"}
_INHERITED = {
    "Runtime": _TASKS,
    "GroupBlock": {
        **_STARTS,
        "api.group:Group": "info jobs results as_completed wait cancel add remove rename delete",
    },
    "Session": {
        **_STARTS,
        **_TASKS,
        "api.agents:HasAnAgent": "ask ask_each send inbox interrupt call next_wake card record "
        "host agent_info transcript todos pin approvals",
        "api.handoffs:HasAContext": "brief health chain configure_handoff advice answer_handoff "
        "compact",
        "api.ahead:LooksAhead": "set_goal goal update_goal schedule schedules",
        "api.learning:Learns": "learning",
        "api.writing:WritesBack": "standing apply receipt",
    },
}
_SUBAGENT = "callboard.api.agents:HasAnAgent.ask_each.<locals>.subagent"


def module_of(ours: Any) -> str:
    module = _MODULES.get(lasting_name(ours))
    return f"callboard.{module}" if module else ours.__module__


def optional_fields_of(ours: type) -> list[str]:
    """It wrote these even when they had their defaults."""
    return _OPTIONAL_FIELDS.get(lasting_name(ours), "").split()


def name_of(ours: Any) -> str:
    name = lasting_name(ours)
    if not inspect.ismethod(ours):
        return _SUBAGENT if name == "subagent" else f"{module_of(ours)}:{name}"
    cls = type(ours.__self__)
    for base, methods in _INHERITED.get(lasting_name(cls), {}).items():
        if name in methods.split():
            return f"callboard.{base}.{name}"
    return f"{module_of(cls)}:{lasting_name(cls)}.{name}"
