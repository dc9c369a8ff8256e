"""The numbers of a result that the page lists, and follows over time."""

from fitd_client.parameters import Fields, Parameter, followed


def estimates(result: Fields) -> list[Parameter]:
    """Empty while the fit has none."""
    if (lines := result.get("lines")) is not None:
        tracked = sum(line["state"] == "tracking" for line in lines)
        return [Parameter("lines tracked", tracked), Parameter("noise", result.get("noise"))]
    return [each._replace(name="constant") if each.name == "1" else each for each in followed(result)]
