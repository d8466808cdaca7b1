"""What an administrator applies: CRDs, roles and the Deployment, all generated from the kinds."""

from gangline.install._crds import crds, schema_of
from gangline.install._deployment import ACCOUNT, IMAGE, LABELS, NAMESPACE, deployment, foundations
from gangline.install._mutating import VERSIONS as MUTATING_VERSIONS
from gangline.install._policies import policies
from gangline.install._rights import for_a_manager, rights, runs_outside, runtimes
from gangline.install._teams import UNLIMITED, team_objects
from gangline.install._teams_file import Teams, read_teams
from gangline.install._users import user_places

__all__ = [
    "ACCOUNT",
    "IMAGE",
    "LABELS",
    "MUTATING_VERSIONS",
    "NAMESPACE",
    "UNLIMITED",
    "Teams",
    "crds",
    "deployment",
    "for_a_manager",
    "foundations",
    "policies",
    "read_teams",
    "rights",
    "runs_outside",
    "runtimes",
    "schema_of",
    "team_objects",
    "user_places",
]
