package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
)

const (
	columnGap = "  "
	// narrowestColumn is the width below which no column is squeezed.
	narrowestColumn = 10
)

// Table is rows of cells, to be aligned in columns.
type Table struct {
	Indent string
	// Header may be empty.
	Header []string
	Rows   [][]string

	// GroupBy lists columns whose values repeat. If the table is too wide for the terminal, they are left out,
	// and the rows that share them are listed under the title that GroupTitle returns for any one of them.
	GroupBy    []int
	GroupTitle func(row []string) string
}

// rowGroup is rows under one title, which may be empty.
type rowGroup struct {
	title string
	rows  [][]string
}

// Table writes a table that fits the terminal. In a pipe, each row is one line.
func (p Printer) Table(t Table) {
	available := p.terminal.Width - len(t.Indent)
	header := t.Header
	groups := []rowGroup{{rows: t.Rows}}
	widths := widestCells(header, groups, displayWidth)

	if p.terminal.Width > 0 && len(t.GroupBy) > 0 && tableWidth(widths) > available {
		header = t.withoutGroupColumns(header)
		groups = t.groups()
		widths = widestCells(header, groups, displayWidth)
	}
	if p.terminal.Width > 0 {
		// Break cells between words if that is enough, and within words if it is not.
		shrink(widths, widestCells(header, groups, longestWord), available)
		shrink(widths, slices.Repeat([]int{narrowestColumn}, len(widths)), available)
	}

	if len(header) > 0 {
		p.writeRows(t.Indent, [][]string{header}, widths)
	}
	for _, group := range groups {
		if group.title != "" {
			p.Line(Cyan, t.Indent+group.title)
		}
		p.writeRows(t.Indent, group.rows, widths)
	}
}

// groups returns the rows by title, in order of first appearance, and indented below it.
func (t Table) groups() []rowGroup {
	var groups []rowGroup
	for _, rows := range lists.GroupBy(t.Rows, t.GroupTitle) {
		group := rowGroup{title: t.GroupTitle(rows[0])}
		for _, row := range rows {
			group.rows = append(group.rows, t.withoutGroupColumns(row))
		}
		groups = append(groups, group)
	}
	return groups
}

// withoutGroupColumns returns the other cells behind an empty one, whose gap indents them.
func (t Table) withoutGroupColumns(row []string) []string {
	if len(row) == 0 {
		return nil
	}
	cells := []string{""}
	for column, cell := range row {
		if !slices.Contains(t.GroupBy, column) {
			cells = append(cells, cell)
		}
	}
	return cells
}

// widestCells returns the greatest measure in each column.
func widestCells(header []string, groups []rowGroup, measure func(string) int) []int {
	rows := [][]string{header}
	for _, group := range groups {
		rows = append(rows, group.rows...)
	}
	var widths []int
	for _, row := range rows {
		for column, cell := range row {
			if column == len(widths) {
				widths = append(widths, 0)
			}
			widths[column] = max(widths[column], measure(Escape(cell)))
		}
	}
	return widths
}

func longestWord(cell string) int {
	longest := 0
	for word := range strings.FieldsSeq(cell) {
		longest = max(longest, displayWidth(word))
	}
	return longest
}

func tableWidth(widths []int) int {
	total := len(columnGap) * (len(widths) - 1)
	for _, width := range widths {
		total += width
	}
	return total
}

// shrink narrows the widest column that is above its floor, until the table fits or none is.
func shrink(widths, floors []int, available int) {
	for tableWidth(widths) > available {
		widest := -1
		for column, width := range widths {
			if width > floors[column] && (widest < 0 || width > widths[widest]) {
				widest = column
			}
		}
		if widest < 0 {
			return
		}
		widths[widest]--
	}
}

func (p Printer) writeRows(indent string, rows [][]string, widths []int) {
	writer := table.NewWriter()
	writer.SetStyle(table.Style{Box: table.BoxStyle{PaddingRight: columnGap}})

	var columns []table.ColumnConfig
	for i, width := range widths {
		columns = append(columns, table.ColumnConfig{
			Number:           i + 1,
			WidthMin:         width,
			WidthMax:         width,
			WidthMaxEnforcer: text.WrapSoft,
		})
	}
	writer.SetColumnConfigs(columns)

	for _, row := range rows {
		var cells table.Row
		for _, cell := range row {
			cells = append(cells, Escape(cell))
		}
		writer.AppendRow(cells)
	}
	for line := range strings.Lines(writer.Render()) {
		fmt.Fprintln(p.out, indent+strings.TrimRight(line, " \n"))
	}
}
