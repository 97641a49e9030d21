"""Sets a report as an A4 PDF. Lengths are in millimetres."""

from collections.abc import Sequence
from functools import singledispatchmethod
from typing import cast

from fpdf import FPDF

from orchard_app.reports import fonts
from orchard_app.reports.document import (
    BRAND,
    CHART_TEXT_SIZE,
    CHART_WIDTH,
    INK,
    MUTED,
    PANEL,
    RULE,
    TONE_COLOURS,
    Badge,
    Box,
    Caption,
    Chart,
    Document,
    Figures,
    Gallery,
    Label,
    Line,
    Part,
    Section,
    Table,
    Text,
    unbreakable,
)

_MARGIN = 14
_GUTTER = 2.5
_PHOTOS_A_ROW = 4
_TABLE_PT = 8
_LEADING = 0.48  # Millimetres of line for each point of type.
_POINTS_PER_MM = 72 / 25.4
_ROOM_FOR_A_SECTION = 70
_NO_FONT = (
    "� stands for a character that no font on this computer has. The HTML report shows it, "
    "and so will the PDF once a font for that script, such as Noto, is installed."
)
_ANCHOR_SHARES = {"start": 0, "middle": 0.5, "end": 1}


def render_pdf(report: Document, text: str) -> bytes:
    """`text` holds every character of the report, from which the fonts are chosen."""
    pages = _Pages(report.title, text)
    if pages.stand_ins:
        report = report._replace(notices=[*report.notices, _NO_FONT])
    pages.add_page()
    pages.masthead(report)
    for section in report.sections:
        pages.section(section)
    return bytes(pages.output())


class _Pages(FPDF):
    def __init__(self, title: str, text: str) -> None:
        super().__init__(format="A4")
        self.set_title(title)
        self.set_margins(_MARGIN, _MARGIN)
        self.set_auto_page_break(True, _MARGIN + 2)
        self.c_margin = 0
        self._wrapped: dict[tuple[object, ...], list[str]] = {}
        self.alias_nb_pages("")  # Or a block named {nb} would turn into the page count.
        self.stand_ins = dict.fromkeys(map(ord, fonts.add_fonts(self, text)), "�")

    def normalize_text(self, text: str) -> str:
        return unbreakable(text.translate(self.stand_ins))

    def footer(self) -> None:
        self.set_y(-_MARGIN + 2)
        self._style(7, MUTED)
        self.cell(0, 4, f"Page {self.page_no()}", align="R")

    def masthead(self, report: Document) -> None:
        self.set_y(0)
        self.set_fill_color(BRAND)
        for text, size, above, below in ((report.title, 18, 10, 1), (report.subtitle, 9, 0, 7)):
            self._style(size, "#ffffff", bold=size > 10)
            self.set_xy(0, max(self.y - 0.2, 0))  # Overlapping hides the seam.
            padding = (above, _MARGIN, below, _MARGIN)
            self.multi_cell(self.w, size / 2, text, align="L", fill=True, padding=padding)
        ink, ground = TONE_COLOURS["watch"]
        for notice in report.notices:
            self.ln(3)
            self._style(8, ink)
            self.set_fill_color(ground)
            self.multi_cell(0, 4, notice, align="L", fill=True, padding=3)

    def section(self, section: Section) -> None:
        self.ln(7)
        has_chart = any(isinstance(part, Chart) for part in section.parts)
        self._make_room(self.eph if has_chart else _ROOM_FOR_A_SECTION)
        self.start_section(section.title)
        self._style(14, BRAND, bold=True)
        top = self.y
        self.multi_cell(self.epw - 30, 7, section.title, align="L", new_x="LMARGIN")
        if section.badge:
            self._badge(section.badge, _MARGIN + self.epw - 23.4, top + 0.6, 9)
        if section.subtitle:
            self.part(Text(section.subtitle, muted=True))
        for part, following in zip(section.parts, [*section.parts[1:], None], strict=True):
            if isinstance(part, Caption):
                self._make_room(8 + self._least_height(following))
            self._make_room(self._least_height(part))
            self.part(part)

    @singledispatchmethod
    def part(self, part: Part) -> None:
        raise TypeError(part)

    @part.register
    def _text(self, text: Text) -> None:
        self._style(7.5 if text.muted else 8.5, MUTED if text.muted else INK)
        self._write(_MARGIN, self.y, self.epw, text.text)
        self.ln(1)

    @part.register
    def _caption(self, caption: Caption) -> None:
        self.ln(2)
        self._style(8.5, BRAND, bold=True)
        self.cell(0, 5, caption.text, new_x="LMARGIN", new_y="NEXT")

    @part.register
    def _figures(self, figures: Figures) -> None:
        top, width = self.y + 1, self._column_width(len(figures.figures))
        for column, figure in enumerate(figures.figures):
            left = _MARGIN + column * (width + _GUTTER)
            self.set_fill_color(PANEL)
            self.rect(left, top, width, 18.5, "F", round_corners=True, corner_radius=1.5)
            self._style(7, MUTED)
            self._write(left + 2, top + 1.5, width - 3, figure.label)
            self._style(12, INK, bold=True)
            self._write(left + 2, top + 5, width - 3, figure.value)
            self._style(6.5, MUTED)
            self._write(left + 2, top + 11, width - 3, figure.note)
        self.set_y(top + 20.5)

    @part.register
    def _table(self, table: Table) -> None:
        """fpdf2's own tables break every cell into lines twice, which is too slow here."""
        widths = [
            self.epw * share / sum(table.columns.values()) for share in table.columns.values()
        ]
        self._row(list(table.columns), widths, MUTED)
        for cells in table.rows:
            self._style(_TABLE_PT, INK)
            lines = (
                self._lines(cell, width - _GUTTER)
                for cell, width in zip(cells, widths, strict=True)
                if isinstance(cell, str)
            )
            if self.will_page_break(max(map(len, lines)) * _TABLE_PT * _LEADING + _GUTTER):
                self.add_page()
                self._row(list(table.columns), widths, MUTED)
            self._row(cells, widths, INK)
        self.ln(1.5)

    @part.register
    def _gallery(self, gallery: Gallery) -> None:
        top, side = self.y + 0.5, self._column_width(_PHOTOS_A_ROW)
        bottom = top
        for column, photo in enumerate(gallery.photos):
            left = _MARGIN + column * (side + _GUTTER)
            self.image(photo.jpeg, left, top, side, side, keep_aspect_ratio=True)
            self._style(7.5, INK, bold=True)
            self._write(left, top + side + 1, side, photo.title)
            self._style(6.5, MUTED)
            self._write(left, self.y, side, photo.note)
            bottom = max(bottom, self.y)
        self.set_y(bottom + 1)

    @part.register
    def _chart(self, chart: Chart) -> None:
        scale, top = self.epw / CHART_WIDTH, self.y
        self._style(CHART_TEXT_SIZE * scale * _POINTS_PER_MM, MUTED)
        for shape in chart.shapes:
            match shape:
                case Line(points, colour, width):
                    self.set_draw_color(colour)
                    self.set_line_width(width * scale)
                    self.polyline([(_MARGIN + x * scale, top + y * scale) for x, y in points])
                case Box(x, y, width, height, colour):
                    self.set_fill_color(colour)
                    self.rect(
                        _MARGIN + x * scale, top + y * scale, width * scale, height * scale, "F"
                    )
                case Label(x, y, text, anchor, colour):
                    self.set_text_color(colour)
                    shift = self.get_string_width(text) * _ANCHOR_SHARES[anchor]
                    self.text(_MARGIN + x * scale - shift, top + y * scale, text)
        self.set_y(top + chart.height * scale + 1)

    def _row(self, cells: Sequence[str | Badge], widths: Sequence[float], colour: str) -> None:
        left, top, bottom = _MARGIN + 0.0, self.y + _GUTTER / 2, self.y
        for cell, width in zip(cells, widths, strict=True):
            if isinstance(cell, Badge):
                self._badge(cell, left, top - 0.5, 7)
            else:
                self._style(_TABLE_PT, colour)
                self._write(left, top, width - _GUTTER, cell)
                bottom = max(bottom, self.y + _GUTTER / 2)
            left += width
        self.set_draw_color(RULE)
        self.set_line_width(0.2)
        self.line(_MARGIN, bottom, left, bottom)
        self.set_y(bottom)

    def _badge(self, badge: Badge, left: float, top: float, size_pt: float) -> None:
        ink, ground = TONE_COLOURS[badge.tone]
        self._style(size_pt, ink, bold=True)
        width, height = size_pt * 2.6, size_pt * 0.64
        self.set_fill_color(ground)
        self.rect(left, top, width, height, "F", round_corners=True, corner_radius=height * 0.45)
        indent = (width - self.get_string_width(badge.text)) / 2
        self.text(left + indent, top + height * 0.7, badge.text)

    def _write(self, left: float, top: float, width: float, text: str) -> None:
        """Wrapped text in the current style. It leaves `y` below itself."""
        self.set_xy(left, top)
        for line in self._lines(text, width):
            self.cell(width, self.font_size_pt * _LEADING, line, new_x="LEFT", new_y="NEXT")
        self.x = _MARGIN

    def _lines(self, text: str, width: float) -> list[str]:
        """Line breaking is most of a long report's time, so short and repeated text skips it."""
        key = (text, width, self.font_size_pt, self.font_style)
        if key not in self._wrapped:
            self._wrapped[key] = [
                line for paragraph in text.split("\n") for line in self._wrap(paragraph, width)
            ]
        return self._wrapped[key]

    def _wrap(self, paragraph: str, width: float) -> list[str]:
        if self.get_string_width(paragraph) <= width:
            return [paragraph]
        lines = self.multi_cell(width, text=paragraph, align="L", dry_run=True, output="LINES")
        return cast(list[str], lines)

    def _style(self, size_pt: float, colour: str, *, bold: bool = False) -> None:
        self.set_font(fonts.FAMILY, "B" if bold else "", size_pt)
        self.set_text_color(colour)

    def _column_width(self, columns: int) -> float:
        return (self.epw + _GUTTER) / columns - _GUTTER

    def _least_height(self, part: Part | None) -> float:
        """The room that a part needs in one piece."""
        match part:
            case Chart():
                return part.height * self.epw / CHART_WIDTH
            case Gallery():
                return self._column_width(_PHOTOS_A_ROW) + 15
            case Figures() | Table():
                return 22
        return 5

    def _make_room(self, height: float) -> None:
        if self.will_page_break(height):
            self.add_page()
