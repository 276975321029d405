"""Export a store's journal, or back the whole store up. Both block, and neither needs an owner."""

from callboard.client.copies.backup import backup
from callboard.client.copies.export import export

__all__ = ["backup", "export"]
