package collective

import (
	"fmt"
	"hash/fnv"
	"io"
	"reflect"
	"slices"
	"sync"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/half"
)

// summary is what ranks must agree on: a Send or a Recv, or some of the other operations of one submission. Its size is fixed,
// so that exchanging summaries works however the ranks differ. Each word is a value above the rank that has it.
type summary [32]uint64

const (
	rankBits = 20
	maxRanks = 1 << rankBits

	// A summary starts with how many operations the submission has, and how many of those come before this one's.
	totalWord, skippedWord, firstOperationWord = 0, 1, 2
	// The words of an operation.
	callWord, elementWord, countWord, operationWords = 0, 1, 2, 3

	summaryOperations = (len(summary{}) - firstOperationWord) / operationWords
)

func summarize(operations []*operation, skipped, total int) (s summary) {
	s[totalWord], s[skippedWord] = uint64(total), uint64(skipped)
	for i, o := range operations {
		words := s[firstOperationWord+i*operationWords:]
		words[callWord], words[elementWord], words[countWord] = uint64(o.call()), uint64(o.element), uint64(o.send.length)
	}
	for i := range s {
		s[i] = s[i]<<rankBits | uint64(operations[0].group.rank)
	}
	return s
}

// disagreement is the error of ranks that have submitted different operations.
type disagreement string

func (d disagreement) Error() string { return string(d) }
func (disagreement) Unwrap() error   { return core.ErrMismatch }

// disagreementOf words the first difference between this rank's summary and the greatest and least of the ranks' words.
func disagreementOf(own, greatest, least *summary) disagreement {
	for i := range own {
		a, b := greatest[i], least[i]
		if a>>rankBits == own[i]>>rankBits {
			a = own[i]
		} else if b>>rankBits == own[i]>>rankBits || a == b {
			b = own[i]
		}
		if a>>rankBits == b>>rankBits {
			continue
		}
		if a%maxRanks > b%maxRanks {
			a, b = b, a
		}
		subject, word := own.meaning(i)
		return disagreement(fmt.Sprintf("the ranks disagree on %s: rank %d has %s, and rank %d has %s",
			subject, a%maxRanks, word(a>>rankBits), b%maxRanks, word(b>>rankBits)))
	}
	return "the ranks disagree"
}

// meaning says what a word is, where those before it are agreed, and how to write its values.
func (s *summary) meaning(i int) (subject string, word func(uint64) string) {
	word = func(v uint64) string { return fmt.Sprint(v) }
	if i < firstOperationWord {
		return "how many operations are submitted together, apart from Send and Recv", word
	}
	n, field := (i-firstOperationWord)/operationWords, (i-firstOperationWord)%operationWords
	switch name := call(s[i-field] >> rankBits); field {
	case callWord:
		subject, word = "the operation", func(v uint64) string { return call(v).String() }
	case elementWord:
		subject, word = fmt.Sprint("the element type of ", name), func(v uint64) string { return element(v).String() }
	default:
		subject = fmt.Sprint("the length of ", name)
	}
	if total := s[totalWord] >> rankBits; total > 1 {
		subject += fmt.Sprintf(" (number %d of %d in the batch)", s[skippedWord]>>rankBits+uint64(n)+1, total)
	}
	return subject, word
}

// call is an operation's kind, Op and root. A Recv has that of its Send.
type call uint64

func (o *operation) call() call {
	if o.kind.paired() {
		return call(sendTo) << 32
	}
	return call(o.kind)<<32 | call(o.op)<<24 | call(o.peer)
}

func (c call) String() string {
	k, op, root := kind(c>>32), Op(c>>24), uint64(c%maxRanks)
	switch k {
	case sendTo:
		return "a Send and its Recv"
	case allReduce, reduceScatter:
		return fmt.Sprintf("%v by %v", k, op)
	case reduce:
		return fmt.Sprintf("%v by %v to rank %d", k, op, root)
	case broadcast:
		return fmt.Sprintf("%v from rank %d", k, root)
	}
	return k.String()
}

// element identifies a type by its layout, since ranks need not be one program: a kind, and for a struct or an array
// its size and a hash.
type element uint64

const (
	float16s, bfloat16s element = 30, 31 // past reflect's kinds

	kindBits, sizeBits, hashBits = 5, 15, 24
)

var elements sync.Map // of each reflect.Type

func elementOf(t reflect.Type) element {
	switch k := t.Kind(); {
	case t == reflect.TypeFor[half.Float16]():
		return float16s
	case t == reflect.TypeFor[half.BFloat16]():
		return bfloat16s
	case k == reflect.Int: // NCCL has no platform of 32 bits
		return element(reflect.Int64)
	case k == reflect.Uint, k == reflect.Uintptr:
		return element(reflect.Uint64)
	case k != reflect.Struct && k != reflect.Array:
		return element(k)
	}
	if e, ok := elements.Load(t); ok {
		return e.(element)
	}
	hash := fnv.New32a()
	writeLayout(hash, t)
	e := element(t.Kind()) | element(min(t.Size(), 1<<sizeBits-1))<<kindBits | element(hash.Sum32()%(1<<hashBits))<<(kindBits+sizeBits)
	elements.Store(t, e)
	return e
}

func writeLayout(w io.Writer, t reflect.Type) {
	if t.Kind() == reflect.Array {
		fmt.Fprintln(w, t.Len(), uint64(elementOf(t.Elem())))
		return
	}
	for field := range t.Fields() {
		if field.Type.Size() > 0 {
			fmt.Fprintln(w, field.Offset, uint64(elementOf(field.Type)))
		}
	}
}

func (e element) String() string {
	k := reflect.Kind(e % (1 << kindBits))
	switch {
	case e == float16s:
		return "half.Float16"
	case e == bfloat16s:
		return "half.BFloat16"
	case slices.Contains([]reflect.Kind{reflect.Struct, reflect.Array}, k):
		return fmt.Sprintf("%v %06x of %d bytes", k, uint64(e>>(kindBits+sizeBits)), uint64(e>>kindBits%(1<<sizeBits)))
	}
	return k.String()
}
