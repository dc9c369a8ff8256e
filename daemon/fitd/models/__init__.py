"""The models, by the name that `model` gives."""

from collections.abc import Mapping

from fitd.models.base import Model
from fitd.models.edges.model import Edges
from fitd.models.formula import Formula
from fitd.models.harmonic import Harmonic
from fitd.models.line import Line, Plane
from fitd.models.linear import Linear
from fitd.models.polynomial import Polynomial
from fitd.models.sinusoid import Sinusoid
from fitd.models.spline import Spline
from fitd.options import OptionError, suggest

MODELS: dict[str, type[Model]] = {
    "polynomial": Polynomial,
    "linear": Linear,
    "harmonic": Harmonic,
    "spline": Spline,
    "line": Line,
    "edges": Edges,
    "plane": Plane,
    "sinusoid": Sinusoid,
    "formula": Formula,
}


def parse_fit(options: object) -> Model:
    if not isinstance(options, Mapping):
        raise OptionError(f"must be a table of options, not {options!r}")
    if "model" not in options:
        raise OptionError(f"model: missing; the choices are {', '.join(MODELS)}")
    if (name := str(options["model"])) not in MODELS:
        raise OptionError(f"model: there is no {name!r}; {suggest(name, MODELS)}")
    return MODELS[name].parse(options)
