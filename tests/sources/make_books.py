"""Writes the xls and ods files beside this one. It needs xlwt, odfpy and LibreOffice, which the tests do not."""

import datetime
import subprocess
import tempfile
from pathlib import Path

NAMES = ["y", "g", "day", "flag", "at"]
ROWS = [
    [1 / 3, "a", datetime.datetime(2024, 1, 1), True, datetime.time(6)],
    [1e-12, "None", datetime.datetime(2024, 1, 2, 12), False, datetime.time(12)],
    ["n/a", "é", datetime.datetime(2024, 1, 3), True, datetime.time(18)],
]
TABLE = [["A title"], [], NAMES, *ROWS]


def write_xls(path):
    import xlwt

    book = xlwt.Workbook()
    sheet, forms = book.add_sheet("Data"), {datetime.datetime: "DD/MM/YYYY", datetime.time: "hh:mm"}
    for number, row in enumerate(TABLE):
        for place, value in enumerate(row):
            sheet.write(number, place, value, xlwt.easyxf(num_format_str=forms.get(type(value), "General")))
    book.save(path)


def write_ods(path):
    from odf import opendocument, table

    def cell(value):
        match value:
            case bool():
                return table.TableCell(valuetype="boolean", booleanvalue=str(value).lower())
            case float():
                return table.TableCell(valuetype="float", value=value)
            case datetime.datetime():
                return table.TableCell(valuetype="date", datevalue=value.isoformat())
            case datetime.time():
                return table.TableCell(valuetype="time", timevalue=value.strftime("PT%HH%MM%SS"))
        return table.TableCell(valuetype="string", stringvalue=value)

    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="Data")
    for values in TABLE:
        sheet.addElement(row := table.TableRow())
        for value in values or [""]:
            row.addElement(cell(value))
    book.spreadsheet.addElement(sheet)
    book.save(path)


def write_arranged(folder):
    """A second sheet with merged cells and a hidden row."""
    import xlsxwriter

    with tempfile.TemporaryDirectory() as scratch:
        with xlsxwriter.Workbook(path := Path(scratch, "arranged.xlsx")) as book:
            book.add_worksheet("Cover").merge_range("B1:B9", "Nothing")
            sheet = book.add_worksheet("Data")
            sheet.write_row("B3", ["g", "y"])
            sheet.write_column("C4", [1, 2, 3, 4, 5])
            sheet.merge_range("B4:B6", "a")
            sheet.merge_range("B7:B8", "b")
            sheet.set_row(4, None, None, {"hidden": True})
        for form in ("xls", "ods"):
            subprocess.run(["soffice", "--headless", "--convert-to", form, "--outdir", folder, path], check=True)


if __name__ == "__main__":
    write_arranged(Path(__file__).parent)
    write_xls(Path(__file__).with_name("book.xls"))
    write_ods(Path(__file__).with_name("book.ods"))
