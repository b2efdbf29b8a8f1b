"""Writes records in each format that is read."""

import csv
import json
import zipfile
from xml.sax.saxutils import escape

import pyarrow
import pyarrow.feather
import pyarrow.parquet

_MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = "http://schemas.openxmlformats.org/package/2006/relationships"


def write_workbook(path, **sheets):
    """Each sheet is a list of rows, or its cells by their names, such as B2."""
    listed = "".join(f'<sheet name="{name}" sheetId="1" r:id="{name}"/>' for name in sheets)
    links = "".join(
        f'<Relationship Id="{name}" Type="{_LINKS}/worksheet" Target="worksheets/{name}.xml"/>'
        for name in sheets
    )
    book = f'<Relationship Id="a" Type="{_LINKS}/officeDocument" Target="xl/workbook.xml"/>'
    parts = {
        "_rels/.rels": f'<Relationships xmlns="{_PACKAGE}">{book}</Relationships>',
        "xl/workbook.xml": f'<workbook xmlns:r="{_LINKS}"><sheets>{listed}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f'<Relationships xmlns="{_PACKAGE}">{links}</Relationships>',
    }
    for name, cells in sheets.items():
        if isinstance(cells, list):
            rows = enumerate(cells, 1)
            cells = {f"{chr(65 + c)}{r}": v for r, row in rows for c, v in enumerate(row)}
        row = "".join(_cell(place, value) for place, value in cells.items())
        sheet = f'<worksheet xmlns="{_MAIN}"><sheetData><row>{row}</row></sheetData></worksheet>'
        parts[f"xl/worksheets/{name}.xml"] = sheet
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in parts.items():
            packed.writestr(zipfile.ZipInfo(name), content)
    return path


def _cell(place, value):
    if isinstance(value, int | float):
        return f'<c r="{place}"><v>{value}</v></c>'
    return f'<c r="{place}" t="inlineStr"><is><t xml:space="preserve">{escape(value)}</t></is></c>'


def _grid(records, spell):
    rows = ([spell(v) if isinstance(v, list | dict) else v for v in r.values()] for r in records)
    return [list(records[0]), *rows]


def _delimited(delimiter, spell):
    def write(path, records):
        with open(path, "w", encoding="utf-8", newline="") as text:
            writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
            writer.writerows(_grid(records, spell))

    return write


def _table(write):
    return lambda path, records: write(pyarrow.Table.from_pylist(records), path)


WRITERS = {
    "csv": _delimited(",", repr),  # As pandas writes lists.
    "tsv": _delimited("\t", json.dumps),
    "json": lambda path, records: path.write_text(json.dumps(records, indent=1)),
    "jsonl": lambda path, records: path.write_text("\n".join(map(json.dumps, records))),
    "parquet": _table(pyarrow.parquet.write_table),
    "arrow": _table(pyarrow.feather.write_feather),
    "xlsx": lambda path, records: write_workbook(path, data=_grid(records, json.dumps)),
}


def written(folder, suffix, records):
    WRITERS[suffix](path := folder / f"records.{suffix}", records)
    return path
