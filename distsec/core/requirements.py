"""The libraries that distsec needs. A node that has only Ray can import this."""

from collections.abc import Iterator, Sequence
from importlib import metadata

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version


def declared(extras: Sequence[str]) -> Iterator[tuple[Requirement, bool]]:
    """Each requirement for any platform, and whether it applies to this one."""
    for requirement in map(Requirement, metadata.requires("distsec") or ()):
        marker = requirement.marker
        applies = not marker or any(marker.evaluate({"extra": each}) for each in ("", *extras))
        if marker and "extra" in str(marker):
            requirement.marker = None
            if not applies:
                continue
        yield requirement, applies


def installed(name: str) -> str | None:
    """The installed version, without a local part such as ``+cpu``, which no index has."""
    try:
        return Version(metadata.version(name)).public
    except metadata.PackageNotFoundError:
        return None


def unmet(extras: Sequence[str]) -> list[str]:
    """The requirements that this Python does not meet."""
    missing = []
    for requirement, applies in declared(extras):
        # The two are builds of one library.
        found = installed(requirement.name) or installed(requirement.name.removesuffix("-cpu"))
        if applies and not (found and requirement.specifier.contains(found, prereleases=True)):
            missing.append(f"{requirement.name}{requirement.specifier}")
    return missing


def to_install(extras: Sequence[str], ray_version: str, *, pinned: bool) -> list[str]:
    """The lines for pip on a bare node.

    ``pinned`` takes this machine's versions, so that a node that joins later gets the same.
    """
    lines = []
    for requirement, _ in declared(extras):
        version = installed(requirement.name) if pinned else None
        if requirement.name == "ray":
            version = ray_version
        if version:
            requirement.specifier = SpecifierSet(f"=={version}")
        lines.append(str(requirement))
    return lines
