"""Sets a report as an A4 PDF. Lengths are in millimetres."""

from collections.abc import Sequence
from functools import singledispatchmethod

from fpdf import FPDF, FontFace
from fpdf.table import Row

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
)

_MARGIN = 14
_GUTTER = 2.5
_PHOTOS_A_ROW = 4
_POINTS_PER_MM = 72 / 25.4
_ROOM_FOR_A_SECTION = 70
_ANCHOR_SHARES = {"start": 0, "middle": 0.5, "end": 1}


def render_pdf(report: Document, text: str) -> bytes:
    """`text` holds every character of the report, from which the fonts are chosen."""
    pages = _Pages(report.title)
    fonts.add_fonts(pages, text)
    pages.add_page()
    pages.masthead(report)
    for section in report.sections:
        pages.section(section)
    return bytes(pages.output())


class _Pages(FPDF):
    def __init__(self, title: str) -> None:
        super().__init__(format="A4")
        self.set_title(title)
        self.set_margins(_MARGIN, _MARGIN)
        self.set_auto_page_break(True, _MARGIN + 2)
        self.c_margin = 0

    def footer(self) -> None:
        self.set_y(-_MARGIN + 2)
        self._style(7, MUTED)
        self.cell(0, 4, f"{self.title}  ·  {self.page_no()}", align="R")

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
            self._badge(section.badge, top)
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
        self.multi_cell(0, 4.1, text.text, align="L", new_x="LMARGIN")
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
            self._block(left + 2, top + 1.5, width - 3, figure.label, 7, MUTED)
            self._block(left + 2, top + 5, width - 3, figure.value, 12, INK)
            self._block(left + 2, top + 11, width - 3, figure.note, 6.5, MUTED)
        self.set_y(top + 20.5)

    @part.register
    def _table(self, table: Table) -> None:
        self._style(7.5, INK)
        self.set_draw_color(RULE)
        self.set_fill_color("#ffffff")
        self.set_line_width(0.2)
        with self.table(
            col_widths=tuple(table.columns.values()),
            headings_style=FontFace(emphasis="BOLD", color=MUTED, size_pt=7),
            borders_layout="HORIZONTAL_LINES",
            text_align="LEFT",
            v_align="TOP",
            line_height=3.7,
            padding=1,
        ) as grid:
            for cells in (list(table.columns), *table.rows):
                _fill_row(grid.row(), cells)
        self.ln(1.5)

    @part.register
    def _gallery(self, gallery: Gallery) -> None:
        top, side = self.y + 0.5, self._column_width(_PHOTOS_A_ROW)
        for column, photo in enumerate(gallery.photos):
            left = _MARGIN + column * (side + _GUTTER)
            self.image(photo.jpeg, left, top, side, side, keep_aspect_ratio=True)
            self._block(left, top + side + 1, side, photo.title, 7.5, INK)
            self._block(left, self.y, side, photo.note, 6.5, MUTED)
        self.set_y(top + side + 11)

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

    def _badge(self, badge: Badge, top: float) -> None:
        ink, ground = TONE_COLOURS[badge.tone]
        self._style(8, ink, bold=True)
        width = self.get_string_width(badge.text) + 6
        left = self.w - _MARGIN - width
        self.set_fill_color(ground)
        self.rect(left, top + 0.7, width, 5.6, "F", round_corners=True, corner_radius=2.5)
        self.text(left + 3, top + 4.5, badge.text)

    def _block(self, x: float, y: float, width: float, text: str, size: float, colour: str) -> None:
        self._style(size, colour, bold=colour == INK)
        self.set_xy(x, y)
        self.multi_cell(width, size * 0.46, text, align="L")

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


def _fill_row(row: Row, cells: Sequence[str | Badge]) -> None:
    for cell in cells:
        if isinstance(cell, Badge):
            ink, ground = TONE_COLOURS[cell.tone]
            row.cell(cell.text, style=FontFace(emphasis="BOLD", color=ink, fill_color=ground))
        else:
            row.cell(cell)
