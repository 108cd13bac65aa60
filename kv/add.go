package kv

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

// maxDigits keeps big-number arithmetic, which is quadratic, off the writer's back.
const maxDigits = 400

// add adds an amount to an entry, and returns the total. Additions commute, so
// workers that share a counter never conflict.
func (s *space) add(key string, amount jsontext.Value, ttlMs *int64) (jsontext.Value, error) {
	amount, err := valueShape.clean(amount)
	if err != nil {
		return nil, err
	}
	total, err := s.value(key)
	if err != nil {
		return nil, err
	}
	if total, err = sum(total, amount); err != nil {
		return nil, err
	}
	return total, s.register(key, total, ttlMs)
}

// sum adds numbers, and objects member by member. A total that is absent or null counts as zero.
func sum(total, amount jsontext.Value) (jsontext.Value, error) {
	absent := total == nil || total.Kind() == 'n'
	switch kind := amount.Kind(); {
	case kind != '0' && kind != '{':
		return nil, api.Invalidf("add takes a number, or an object of numbers and such objects, not %.40s", amount)
	case !absent && total.Kind() != kind:
		return nil, api.Invalidf("%.40s cannot be added to the stored %.40s", amount, total)
	case kind == '{':
		return sumMembers(members(total), members(amount))
	case absent:
		return sumNumbers("0", string(amount))
	}
	return sumNumbers(string(total), string(amount))
}

// sumNumbers is exact for whole numbers, and otherwise adds as JavaScript does.
func sumNumbers(a, b string) (jsontext.Value, error) {
	if len(a) > maxDigits || len(b) > maxDigits {
		return nil, api.Errorf(api.CodeTooLarge, "add takes numbers of at most %d digits", maxDigits)
	}
	x, aIsWhole := new(big.Int).SetString(a, 10)
	y, bIsWhole := new(big.Int).SetString(b, 10)
	if aIsWhole && bIsWhole {
		return x.Add(x, y).Append(nil, 10), nil
	}
	p, aErr := strconv.ParseFloat(a, 64)
	q, bErr := strconv.ParseFloat(b, 64)
	if cmp.Or(aErr, bErr) != nil || math.IsInf(p+q, 0) {
		return nil, api.Errorf(api.CodeTooLarge, "the sum of %s and %s does not fit a 64-bit float", a, b)
	}
	return jsontext.Value(jsontext.Float(p + q).String()), nil
}

func sumMembers(totals, amounts []member) (_ jsontext.Value, err error) {
	places := make(map[string]int, len(totals))
	for i, total := range totals {
		places[total.name] = i
	}
	for _, amount := range amounts {
		i, found := places[amount.name]
		if !found {
			i, totals = len(totals), append(totals, member{name: amount.name})
		}
		if totals[i].value, err = sum(totals[i].value, amount.value); err != nil {
			return nil, err
		}
	}
	object := jsontext.Value("{")
	for i, total := range totals {
		if i > 0 {
			object = append(object, ',')
		}
		object = append(append(append(object, total.name...), ':'), total.value...)
	}
	return append(object, '}'), nil
}

// member has its name still quoted. Clean values quote a name in only one way.
type member struct {
	name  string
	value jsontext.Value
}

// members lists a clean object's members in order. Any other value has none.
func members(object jsontext.Value) (list []member) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object))
	if start, _ := decoder.ReadToken(); start.Kind() != '{' {
		return nil
	}
	for decoder.PeekKind() == '"' {
		name, _ := decoder.ReadValue()
		m := member{name: string(name)}
		value, _ := decoder.ReadValue()
		m.value = value.Clone()
		list = append(list, m)
	}
	return list
}
