"""What a search hands over to be put into words."""

from dataclasses import dataclass, field

from kbisect.core.answer import Ending
from kbisect.core.claims import WayOut
from kbisect.core.rewrite import AroundRewrite
from kbisect.drivers.environments.all_causes import Mended
from kbisect.followups.explain import Explained
from kbisect.followups.models.parting import Parted
from kbisect.followups.shrink.reducing import OwnFault, Refusal, Shrunk
from kbisect.model.options import Options
from kbisect.session.catalog import Targets
from kbisect.session.mixes import Mixes
from kbisect.session.parts import Session


@dataclass(frozen=True)
class OfEnvironments:
    """What a search between two environments adds."""

    mixes: Mixes
    mended: Mended | None
    pythons: tuple[str, str] | None  # the good one and the bad one, if Python itself is at fault
    commit_search: Options | None  # goes on from a release to its commit


@dataclass(frozen=True)
class Facts:
    """They hold for as long as the session is open."""

    session: Session
    catalog: Targets
    endings: list[Ending]
    explained: list[Explained] = field(default_factory=list)
    way_out: WayOut = field(default=WayOut())
    environments: OfEnvironments | None = None
    parted: Parted | None = None
    rewrite: AroundRewrite | None = None
    shrunk: Shrunk | Refusal | OwnFault | None = None
    loads_uncompiled: bool = False  # the saved model works at the bad end with compile=False
