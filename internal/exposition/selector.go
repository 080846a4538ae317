package exposition

import (
	"errors"
	"fmt"
	"regexp"
)

// Selector picks series by their name and labels.
type Selector struct {
	Name     string
	matchers []matcher
}

type matcher struct {
	term
	pattern *regexp.Regexp
}

// ParseSelector reads one as PromQL writes it, such as requests_total{code=~"2.."}.
func ParseSelector(text string) (Selector, error) {
	s := scanner{rest: text}
	name, terms := s.series()
	if s.skipSpace(); s.failed || s.rest != "" {
		return Selector{}, errors.New(`write a metric's name and any matchers, such as pool_in_use{db="orders"}; functions and arithmetic need from.prometheus`)
	}
	selector := Selector{Name: name}
	for _, t := range terms {
		m := matcher{term: t}
		if t.operator == "=~" || t.operator == "!~" {
			// Alone first, so that a stray bracket cannot pair with the anchors'.
			_, err := regexp.Compile(t.value)
			if err == nil {
				m.pattern, err = regexp.Compile("^(?s:" + t.value + ")$")
			}
			if err != nil {
				return Selector{}, fmt.Errorf("the pattern for %s: %w", t.name, err)
			}
		}
		selector.matchers = append(selector.matchers, m)
	}
	return selector, nil
}

// Matches takes a label that is not there for an empty one, as PromQL does.
func (s *Selector) Matches(series *Series) bool {
	if series.Name != s.Name {
		return false
	}
	for _, m := range s.matchers {
		value := series.Label(m.name)
		equal := value == m.value
		if m.pattern != nil {
			equal = m.pattern.MatchString(value)
		}
		if equal != (m.operator[0] == '=') {
			return false
		}
	}
	return true
}
