"""Choose a file's reader."""

from pathlib import Path

from fitd.files.cells import Survey
from fitd.files.delimited import Delimited
from fitd.files.json_lines import JsonLines
from fitd.files.options import ReadOptions
from fitd.files.source import Source
from fitd.files.stream import STANDARD_INPUT

_BY_EXTENSION = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".wav": "wav",
}
_WORKBOOKS = (".xlsx", ".xlsm", ".ods", ".numbers")  # not .xls, which instruments give to text


def open_source(path: Path, options: ReadOptions, survey: Survey) -> Source:
    extension = Path(path.name.lower().removesuffix(".gz")).suffix
    kind = options.format or _BY_EXTENSION.get(extension, "csv")
    if extension in _WORKBOOKS and not options.format:
        raise ValueError("is a workbook, which fitd does not read: save the sheet as CSV in UTF-8")
    if kind == "csv":
        return Delimited(path, options, survey)
    if kind == "jsonl":
        return JsonLines(path, options)
    if path != STANDARD_INPUT:
        path.stat()  # for the usual error if it is missing
    if path == STANDARD_INPUT or not path.is_file():
        raise ValueError(f"{kind} is read only from a regular file, so save it first")
    from fitd.files.binary import Parquet, Wav  # slow to import

    return Parquet(path) if kind == "parquet" else Wav(path)
