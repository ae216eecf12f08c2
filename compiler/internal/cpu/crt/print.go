package crt

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// C returns the table as the definition of a C array, with each call's source nodes in a comment.
func (t *Table) C(name string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "static const int64_t %s[] = {\n    %s\n", name, wordList(t.Words[:headerWords]))
	t.printBlock(&out, t.Words[headerWords:], "    ", false)
	return out.String() + "};\n"
}

func (t *Table) printBlock(out *strings.Builder, words []int64, indent string, inBands bool) {
	next := func(count int64) (taken []int64) {
		taken, words = words[:count], words[count:]
		return taken
	}
	for len(words) > 0 {
		if inBands {
			turns := next(turnsWords)
			args := t.printCall(out, next, indent, "/* trips */ "+wordList(turns)+" ")
			fmt.Fprintf(out, " /* strides */ %s\n", wordList(next(args)))
			continue
		}
		switch words[0] {
		case opCall:
			t.printCall(out, next, indent, "")
			out.WriteByte('\n')
		case opBands:
			record := next(bandsWords)
			fmt.Fprintf(out, "\n%sNNC_BANDS, %s\n", indent, wordList(record[1:]))
			t.printBlock(out, next(record[2]), indent+"    ", true)
		case opIf:
			record := next(ifWords)
			fmt.Fprintf(out, "\n%sNNC_IF, %s\n", indent, wordList(record[1:]))
			t.printBlock(out, next(record[3]), indent+"    ", false)
			fmt.Fprintf(out, "\n%s// else\n", indent)
			t.printBlock(out, next(record[4]), indent+"    ", false)
		case opLoop:
			record := next(loopWords)
			fmt.Fprintf(out, "\n%sNNC_LOOP, %s\n", indent, wordList(record[1:]))
			t.printBlock(out, next(record[7]), indent+"    ", false)
		}
	}
}

// printCall takes a call from next, and returns how many arguments it has.
func (t *Table) printCall(out *strings.Builder, next func(int64) []int64, indent, prefix string) int64 {
	record := next(callWords)
	call := t.Calls[int(record[1])-t.FirstCall]
	// Quoted text holds no line break and does not end in a backslash, so it cannot leave a comment.
	fmt.Fprintf(out, "\n%s// %s %q\n", indent, call.Kernel, call.Summary)
	for _, node := range call.Nodes {
		fmt.Fprintf(out, "%s//   node %q\n", indent, node)
	}
	fmt.Fprintf(
		out,
		"%s%sNNC_CALL, %s /* args */ %s",
		indent,
		prefix,
		wordList(record[1:]),
		wordList(next(2*record[5])),
	)
	if record[6] > 0 {
		fmt.Fprintf(out, " /* params */ %s", wordList(next(record[6])))
	}
	return record[5]
}

func wordList(words []int64) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = strconv.FormatInt(word, 10) + ","
		if word == -1<<63 {
			texts[i] = "INT64_MIN," // C has no literal for it
		}
	}
	return strings.Join(texts, " ")
}

// ArrayC returns the definition of a C array of words.
func ArrayC(name string, words []int64) string {
	const wordsInALine = 12
	var lines strings.Builder
	for line := range slices.Chunk(words, wordsInALine) {
		fmt.Fprintf(&lines, "    %s\n", wordList(line))
	}
	return fmt.Sprintf("static const int64_t %s[] = {\n%s};\n", name, &lines)
}
