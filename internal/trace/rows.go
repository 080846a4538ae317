package trace

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// sampleRows is how many rows decide a table's layout.
	sampleRows = 200
	maxColumns = 2000
	maxRows    = 3_000_000
)

// row is a line of a table that is not blank.
type row struct {
	line  int
	cells []string
	time  time.Time
}

func (r *row) cell(column int) string {
	if column < 0 || column >= len(r.cells) {
		return ""
	}
	return r.cells[column]
}

// holdsData reports whether the row has a time, and a number beside it.
func (r *row) holdsData() bool {
	at := slices.IndexFunc(r.cells, isDate)
	if at < 0 {
		at = slices.IndexFunc(r.cells, isTime)
	}
	return at >= 0 && (slices.ContainsFunc(r.cells[:at], isNumber) || slices.ContainsFunc(r.cells[at+1:], isNumber))
}

var separatorNames = map[rune]string{'\t': "tabs", ';': "semicolons", '|': "bars", ',': "commas", ' ': "spaces"}

// separatorOf tries each on the first rows. A tie goes to the rarer one, since
// commas and spaces also occur inside cells.
func separatorOf(content string) (best rune, err error) {
	most := 0
	for _, separator := range "\t;|, " {
		rows, _ := splitRows(content[:min(len(content), 1<<20)], separator, sampleRows)
		score := 0
		for i := range rows {
			if rows[i].holdsData() {
				score++
			}
		}
		// A title or two may split by chance.
		if score > most && (score > most+most/4 || most == 0) && (separator != ' ' || most == 0) {
			best, most = separator, score
		}
	}
	if most == 0 {
		return 0, errors.New("no row has a time and a number: give a table with a column for each, or the JSON of Prometheus or CloudWatch")
	}
	return best, nil
}

var (
	errTooManyRows = fmt.Errorf("it has more than %d rows: export a coarser step", maxRows)
	// formula is how spreadsheets are told to leave a value alone.
	formula = regexp.MustCompile(`^="(.*)"$|^'(.*?)'?$`)
)

// splitRows leaves out blank rows, comments and empty cells at the ends of rows.
func splitRows(content string, separator rune, limit int) (rows []row, err error) {
	reader := csv.NewReader(strings.NewReader(content))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = separator, -1, true, separator != '\t'
	for {
		cells, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF):
			return rows, nil
		case err != nil:
			return rows, err
		case len(rows) == limit:
			return rows, errTooManyRows
		}
		line, _ := reader.FieldPos(0)
		if len(cells) > maxColumns {
			return rows, fmt.Errorf("line %d has more than %d columns: export fewer series", line, maxColumns)
		}
		for i, cell := range cells {
			if cell = strings.TrimSpace(strings.TrimPrefix(cell, "\ufeff")); strings.HasPrefix(cell, "=") || strings.HasPrefix(cell, "'") {
				cell = formula.ReplaceAllString(cell, "$1$2")
			}
			cells[i] = cell
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if len(cells) > 0 && (!strings.HasPrefix(cells[0], "#") || len(cells) > 1 && len(rows) == 0) {
			rows = append(rows, row{line: line, cells: cells})
		}
	}
}
