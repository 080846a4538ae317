package trace

import (
	"errors"
	"strings"
	"time"
)

const (
	commonLogTime = "02/Jan/2006:15:04:05 -0700"
	// maxDisorder is how far a row may lag behind the one before it without the clocks having gone back. Rows are
	// written when a request ends, and often carry the time at which it started.
	maxDisorder = 10 * time.Minute
)

// logClock reads the times of a log, to the second. Unlike a table's, they cannot all be looked at first.
type logClock struct {
	*Set
	// numbered is set if the times are numbers in a table's column.
	numbered *numberedTimes
	order    DateOrder
	previous time.Time
	// parsed has recent spellings, since parseDate would otherwise take most of the time for a large log.
	parsed map[string]dateParts
	// lastStamp and lastTime are parseCommon's latest result, which the next request usually shares.
	lastStamp string
	lastTime  time.Time
}

// parse returns a time, or an error that is worded to follow the quoted stamp.
func (c *logClock) parse(stamp string) (time.Time, error) {
	if c.numbered != nil {
		return c.numbered.parse(stamp)
	}
	stamp = withoutFraction(stamp)
	parts, ok := c.parsed[stamp]
	if !ok {
		if at, ok := c.parseCommon(stamp); ok {
			return at, nil
		}
		if parts, ok = parseDate(stamp); !ok {
			return time.Time{}, errNotATime
		}
		if len(c.parsed) >= 4096 {
			clear(c.parsed)
		}
		c.parsed[strings.Clone(stamp)] = parts
	}
	return c.resolve(parts)
}

// parseCommon parses the spellings that need no options and that most logs have.
func (c *logClock) parseCommon(stamp string) (at time.Time, ok bool) {
	switch {
	case stamp == c.lastStamp:
		return c.lastTime, stamp != ""
	case len(stamp) == len(commonLogTime) && stamp[2] == '/':
		parsed, err := time.Parse(commonLogTime, stamp)
		at, ok = parsed, err == nil
	default:
		if at, ok = parseUnambiguous(stamp, c.options.Zone); !ok {
			at, ok = parseEpoch(stamp)
		}
	}
	if ok {
		c.lastStamp = stamp
		c.lastTime = at
	}
	return at, ok
}

func (c *logClock) isTime(stamp string) bool {
	stamp = withoutFraction(stamp)
	_, ok := c.parsed[stamp]
	if !ok {
		_, ok = c.parseCommon(stamp)
	}
	return ok || isDate(stamp)
}

func (c *logClock) resolve(parts dateParts) (time.Time, error) {
	if parts.ambiguousOrder && c.order == "" {
		c.order = parts.evidentOrder()
		if c.order == "" && (parts.ambiguousYear || parts.day != parts.month) {
			return time.Time{}, errors.New("could be read in several orders: pass --date-order dmy, mdy or ymd")
		}
	}
	if c.previous.IsZero() {
		c.noteDateFormat(parts, c.order)
	}
	at, err := parts.resolve(c.order, c.options.Zone, c.previous.Add(-maxDisorder))
	c.previous = at
	return at, err
}

// withoutFraction removes the fraction of a second from a time of day.
func withoutFraction(stamp string) string {
	mark := strings.LastIndexAny(stamp, ".,")
	if mark < 6 || stamp[mark-3] != ':' || stamp[mark-6] != ':' {
		return stamp
	}
	rest := strings.TrimLeft(stamp[mark+1:], "0123456789")
	if len(rest) == len(stamp)-mark-1 {
		return stamp
	}
	return stamp[:mark] + rest
}
