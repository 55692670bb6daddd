"""The public Python names. `import atm` gives each of them."""

from atm.agents.sessions.membership import Hold, Joined
from atm.agents.setup.installing import Setup
from atm.async_client import AsyncClient
from atm.client import Client
from atm.interop.adoption import Imported
from atm.interop.link import Linked
from atm.land.setting import LandEvent
from atm.launch.down import DownResult
from atm.launch.up import UpResult
from atm.launch.work import WorkEvent
from atm.mail.ack import AckResult
from atm.mail.read import ReadResult
from atm.mail.search import SearchResult
from atm.mail.send import SendResult
from atm.mail.status import StatusResult
from atm.mail.wait_result import WaitResult, WaitResults
from atm.mail.watch import WatchEvent
from atm.model.errors import AtmError, Busy, Failed, NotFound, Refused
from atm.model.message import Message
from atm.model.result import Result
from atm.model.task import Task
from atm.relay.relay_init import RelayInit
from atm.tasks.add import AddResult
from atm.tasks.changing import TaskResult
from atm.tasks.diff import DiffResult
from atm.tasks.listing import TaskList
from atm.tasks.remove_member import MemberRemoved
from atm.tasks.report import WorkReport
from atm.tasks.retract import RetractResult
from atm.tasks.show import ShowResult
from atm.tasks.take import NextResult
from atm.teams.configure import Aliases, Config, Trusted, WhoAmI
from atm.teams.rosters import InitResult, MemberAdded, MemberList, TeamList
from atm.upkeep.audit_log import EventList
from atm.upkeep.backup import BackupResult
from atm.upkeep.clear import ClearResult
from atm.upkeep.doctor import Report
from atm.upkeep.gc import GcResult
from atm.upkeep.restore import RestoreResult

__all__ = [
    "AckResult",
    "AddResult",
    "Aliases",
    "AsyncClient",
    "AtmError",
    "BackupResult",
    "Busy",
    "ClearResult",
    "Client",
    "Config",
    "DiffResult",
    "DownResult",
    "EventList",
    "Failed",
    "GcResult",
    "Hold",
    "Imported",
    "InitResult",
    "Joined",
    "LandEvent",
    "Linked",
    "MemberAdded",
    "MemberList",
    "MemberRemoved",
    "Message",
    "NextResult",
    "NotFound",
    "ReadResult",
    "Refused",
    "RelayInit",
    "Report",
    "RestoreResult",
    "Result",
    "RetractResult",
    "SearchResult",
    "SendResult",
    "Setup",
    "ShowResult",
    "StatusResult",
    "Task",
    "TaskList",
    "TaskResult",
    "TeamList",
    "Trusted",
    "UpResult",
    "WaitResult",
    "WaitResults",
    "WatchEvent",
    "WhoAmI",
    "WorkEvent",
    "WorkReport",
]
