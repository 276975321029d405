"""Starts an agent's process, and gives it its session: the one that it had, or else a fresh one."""

from contextlib import suppress
from pathlib import Path

import trio
from attrs import asdict, evolve

from callboard import __version__
from callboard.acp import mcp_server
from callboard.acp.adapter import SERVER, Adapter, Launch, Setting
from callboard.acp.connection import Connection, ProcessGoneError, ProcessLostError
from callboard.acp.login import login_in
from callboard.acp.ops import AcpStanding, note_ready, start_process
from callboard.acp.relay import Relay
from callboard.acp.wire import PROTOCOL, Json, RpcError, take
from callboard.agents.driver import DriverContext
from callboard.agents.models.model import ModelError
from callboard.client.client import clean_up
from callboard.jobs.commands import environment
from callboard.jobs.ops import cancel_jobs
from callboard.kernel.scopes import move_on_after_real
from callboard.waits.plan import hash_of

_PATIENCE_S = 120.0
_MOST_LOSSES = 4
_REPLAY_PAUSE_S = 0.2
_CAPABILITIES: Json = {"session": {"compaction": {}, "notices": {}}}


class Opening:
    def __init__(self, context: DriverContext, adapter: Adapter, standing: AcpStanding) -> None:
        self._context, self._adapter, self._opened = context, adapter, standing.opened
        self._name, self._folder = context.agent.model.name, Path(standing.folder)
        self._relay = Relay(self._folder)
        policy, cwd = context.agent.policy, context.tools.cwd
        self._setting = Setting(policy, cwd, context.effort, self._relay.argv, self._folder)

    def _launch(self) -> Launch:
        self._folder.mkdir(0o700, exist_ok=True)
        return self._adapter.launch(self._setting)

    def digest(self, launch: Launch | None = None) -> str:
        """A process that was started with another may be freer than the policy now is."""
        tools, launch = sorted(mcp_server.offered(self._context)), launch or self._launch()
        setting = [str(self._setting.cwd), self._setting.is_free]
        return hash_of([self._name, setting, tools, repr(asdict(launch))])

    async def open(self) -> tuple[Connection, AcpStanding]:
        """If this fails or is cancelled, no process is left."""
        for _ in range(_MOST_LOSSES):
            try:
                return await self._reload_or_begin()
            except ProcessLostError as error:
                how = str(error)
        raise ModelError(f"{self._name} was lost {_MOST_LOSSES} times as it started ({how}).")

    async def _reload_or_begin(self) -> tuple[Connection, AcpStanding]:
        if self._opened and self._opened.agent == self._name:
            with suppress(_NotReloadedError):
                return await self._start(self._opened.remote)
        return await self._start(None)

    async def _start(self, remote: str | None) -> tuple[Connection, AcpStanding]:
        ctx, launch = self._context.tools, self._launch()
        self._relay.reset()
        starting = start_process(
            session=ctx.session,
            run=await ctx.client.open_run(),
            label=self._name[:200],
            argv=list(launch.argv),
            launch=self.digest(launch),
            cwd=ctx.cwd,
            env=launch.env,
            inherited=environment.capture(),
            **environment.traits(),
        )
        job = await ctx.client.call(starting, shield="once_sent")
        connection = Connection(self._context, self._adapter, self._folder, job)
        try:
            with move_on_after_real(_PATIENCE_S):
                return connection, await self._set_up(connection, launch, remote)
            raise ModelError(f"{self._name} was not ready within {_PATIENCE_S:.0f} s; see {job}.")
        except BaseException as error:
            connection.close()
            await clean_up(ctx.client, cancel_jobs(ids=[job], reason="it could not be set up"))
            if isinstance(error, ProcessGoneError):
                raise ModelError(f"{self._name} ended as it started ({error}).") from None
            if isinstance(error, RpcError):
                raise self._adapter.error_of(error, connection.quota) from None
            raise

    async def _set_up(
        self, connection: Connection, launch: Launch, remote: str | None
    ) -> AcpStanding:
        able = await self._initialize(connection)
        command, *args = self._relay.argv
        server = {"name": SERVER, "command": command, "args": args, "env": []}
        params: Json = {
            "cwd": str(self._context.tools.cwd),
            "mcpServers": [server],
            **({"_meta": launch.meta} if launch.meta else {}),
        }
        reloaded = (
            await _reload(connection, able, params | {"sessionId": remote}) if remote else None
        )
        session = reloaded
        if session is None:
            session = await connection.request("session/new", params)
            remote = take(session, "sessionId", str)
            await self._say_which_login(connection, able)
        if not remote:
            raise ModelError(f"{self._name} gave its new session no id; see {connection.job}.")
        mode = launch.mode or self._adapter.mode_among(take(session, "modes", dict), self._setting)
        await self._configure(connection, evolve(launch, mode=mode), remote)
        ready = note_ready(
            session=self._context.session,
            job=connection.job,
            agent=self._name,
            remote=remote,
            is_fresh=reloaded is None,
            takes_images=take(able.get("promptCapabilities"), "image", bool),
            offset=connection.end_replay(),
        )
        return await self._context.tools.client.call(ready)

    async def _initialize(self, connection: Connection) -> Json:
        """Returns what the agent can do."""
        hello = {
            "protocolVersion": PROTOCOL,
            "clientCapabilities": _CAPABILITIES,
            "clientInfo": {"name": "callboard", "version": __version__},
        }
        reply = await connection.request("initialize", hello)
        if (version := reply.get("protocolVersion")) != PROTOCOL:
            raise ModelError(
                f"{self._name} speaks version {version!r:.20} of the Agent Client Protocol, and "
                f"Callboard speaks version {PROTOCOL}."
            )
        return take(reply, "agentCapabilities", dict)

    async def _say_which_login(self, connection: Connection, able: Json) -> None:
        """A key in the environment takes the place of a subscription, and is billed."""
        if take(able, "auth", dict).get("status") is not None:
            with suppress(RpcError):
                if login := login_in(await connection.request("auth/status", {})):
                    said = self._context.tools.redact(f"The login of {self._name}: {login}.")
                    self._context.tell("context", said)

    async def _configure(self, connection: Connection, launch: Launch, remote: str) -> None:
        try:
            if launch.mode:
                mode = {"sessionId": remote, "modeId": launch.mode}
                await connection.request("session/set_mode", mode)
            for name, value in launch.options.items():
                option = {"sessionId": remote, "configId": name, "value": value}
                await connection.request("session/set_config_option", option)
        except RpcError as error:
            raise ModelError(
                f"{self._name} was not started, as it refused a setting that its policy or effort "
                f"calls for: {self._context.tools.redact(error.message)}"
            ) from None


class _NotReloadedError(Exception):
    """The agent died of reloading a session, and might each time."""


async def _reload(connection: Connection, able: Json, params: Json) -> Json | None:
    """The agent's reply, or None if it could not."""
    methods = {
        "session/resume": take(able, "sessionCapabilities", dict).get("resume") is not None,
        "session/load": take(able, "loadSession", bool),
    }
    for method in (method for method, is_offered in methods.items() if is_offered):
        try:
            reply = await connection.request(method, params)
        except RpcError:
            continue
        except ProcessGoneError:
            raise _NotReloadedError from None
        if method == "session/load":
            await _until_silent(connection)
        return reply
    return None


async def _until_silent(connection: Connection) -> None:
    """Some agents go on replaying a session after they have said that it is loaded."""
    heard = None
    while heard != (heard := connection.wire.offset):
        with move_on_after_real(_REPLAY_PAUSE_S):
            await trio.sleep_forever()
