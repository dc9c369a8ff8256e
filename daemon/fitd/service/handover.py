"""Hand every key's state over when the work is split anew: among parts, or between them and one process."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from fitd.config import Config
from fitd.engine.core import Engine
from fitd.engine.keyed import Saved, combine, select
from fitd.engine.outside import nowhere
from fitd.engine.state import capture
from fitd.service.checkpoints import Draft
from fitd.service.keeper import Keeper
from fitd.service.logs import log
from fitd.service.part_folders import PartFolders, Place, keeping_state_in
from fitd.service.state_folder import StateFolder


class _Heir(NamedTuple):
    folder: Path
    places: Collection[Place]
    fits: Collection[str]


class _Estate(NamedTuple):
    places: Collection[Place]
    fits: dict[str, Saved]


def gather_parts(config: Config) -> None:
    """If the last run was on workers, make one checkpoint of their state."""
    if PartFolders(config).ledger.parts:
        with closing(StateFolder(config.state_folder)) as folder:
            folder.lock()
            if (folders := PartFolders(config)).ledger.parts:
                _hand_over(config, folders, [_Heir(folder.path, [], config.fits)], folders.next_epoch())
                folders.adopt({})


def resettle(
    config: Config, folders: PartFolders, parts: Mapping[str, tuple[list[Place], Collection[str]]]
) -> None:
    """Have these parts, each with its places and fits, hold the state. The state folder must be ours."""
    if not config.state.enabled:
        return
    plain = StateFolder(config.state_folder)
    if parts.keys() != folders.ledger.parts.keys():
        if folders.ledger.parts or plain.newest.exists() or plain.previous.exists():
            old, new = folders.next_epoch(), folders.next_epoch()
            _hand_over(
                config, folders, [_Heir(folders.path(n, new), *part) for n, part in parts.items()], old
            )
        folders.adopt({name: places for name, (places, _) in parts.items()})
    for outdated in (plain.previous, plain.newest):
        outdated.unlink(missing_ok=True)


def _hand_over(config: Config, folders: PartFolders, heirs: list[_Heir], epoch: int) -> None:
    """Write each heir's checkpoint. The old parts move to `epoch`, where no old copy can reach them."""
    estates = [
        _read(config, folders.open(name, epoch), places) for name, places in folders.ledger.parts.items()
    ] or [_read(config, config.state_folder, [])]
    shares: dict[Path, dict[str, Saved]] = {heir.folder: {} for heir in heirs}
    for fit in config.fits:
        for heir, saved in _divide(fit, estates, [heir for heir in heirs if fit in heir.fits]):
            shares[heir.folder][fit] = saved
    for path, fits in shares.items():
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(Draft((folder := StateFolder(path)).draft)) as draft:
            for fit, saved in fits.items():
                draft.add(fit, saved)
            draft.finish()
        folder.promote_draft()


def _read(config: Config, folder: Path, places: list[Place]) -> _Estate:
    """By way of a real restore, which vets the state, and sets aside what is damaged or of no use."""
    engine = Engine(keeping_state_in(folder, config), "", nowhere())
    Keeper(engine).recover()
    return _Estate(places, {name: capture(feed) for name, feed in engine.feeds.items()})


def _divide(fit: str, estates: list[_Estate], heirs: list[_Heir]) -> Iterator[tuple[_Heir, Saved]]:
    """A key goes where its samples came from. If that may be any of several heirs, each gets a copy."""
    states = [estate.fits[fit] for estate in estates]
    best, shares = _best_holders(fit, states), []
    homes: dict[str, list[_Heir]] = {}
    for i, (estate, saved) in enumerate(zip(estates, states, strict=True)):
        near = [heir for heir in heirs if not set(heir.places).isdisjoint(estate.places)] or heirs
        keys = [key for key in saved["keys"] if best[key] == i]
        homes |= {key: heirs if key in saved.get("unclaimed", ()) else near for key in keys}
        shares.append(select(saved, keys))
    whole = combine(shares)
    for heir in heirs:
        keys = [key for key, own in homes.items() if heir in own]
        unclaimed = {key: homes[key][0] is heir for key in keys if len(homes[key]) > 1}
        yield heir, {**select(whole, keys), "unclaimed": unclaimed}


def _best_holders(fit: str, states: list[Saved]) -> dict[str, int]:
    """For each key, the state that has had the most samples of it. Two windows can't be made one."""
    ranks: dict[str, tuple[bool, int, int]] = {}
    lost = 0
    for i, saved in enumerate(states):
        for key, samples in zip(saved["keys"], saved["windows"]["accepted"].tolist(), strict=True):
            rank = (key not in saved.get("unclaimed", ()), samples, i)
            worse, ranks[key] = sorted([rank, ranks.get(key, (False, -1, i))])
            lost += worse[1] * worse[0]
    if lost:
        log.warning(
            "some keys were in two parts, and each keeps its longer record", fit=fit, lost_samples=lost
        )
    return {key: rank[2] for key, rank in ranks.items()}
