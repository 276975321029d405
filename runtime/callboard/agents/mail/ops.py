from callboard.agents.mail.state import Mail
from callboard.kernel import secrets
from callboard.kernel.core import Core
from callboard.kernel.operations import operation
from callboard.kernel.secrets import Hidden

_LOOKED_AT, _MOST, _MOST_CHARS = 2000, 200, 1 << 20


@operation("mail.recent", reads=True)
def recent_messages(core: Core, *, hidden: Hidden = None) -> list[str]:
    """What people last wrote to the store's top sessions, oldest first, with secrets blanked."""
    last = core.entities.last_number(Mail.kind)
    ids = [f"{Mail.kind}-{number}" for number in range(last, max(0, last - _LOOKED_AT), -1)]
    texts: dict[str, None] = {}
    room = _MOST_CHARS
    for mail in core.entities.scan(Mail, ids):
        if mail.sent.sender is None and "/" not in mail.sent.to:
            texts[secrets.blank(mail.sent.text)] = None
            if (room := room - len(mail.sent.text)) <= 0 or len(texts) == _MOST:
                break
    return list(reversed(texts))
