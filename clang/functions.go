package clang

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"maps"
	"slices"
)

// A place is an offset in one of an object's sections.
type place struct {
	section elf.SectionIndex
	offset  uint64
}

func placeOf(symbol elf.Symbol) place { return place{symbol.Section, symbol.Value} }

func isFunction(symbol elf.Symbol) bool {
	return elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && symbol.Section != elf.SHN_UNDEF
}

// functionSizes gives each function of an ELF file its code, and in an object its unwind entry and exception table.
func functionSizes(object []byte) map[string]int {
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		return nil
	}
	symbols, _ := file.Symbols()
	names, sizes := map[place]string{}, map[string]int{}
	for _, symbol := range symbols {
		if isFunction(symbol) { // of a constructor's aliases, C2 has the body and C1 does not; and so for destructors
			names[placeOf(symbol)] = max(names[placeOf(symbol)], symbol.Name)
		}
	}
	for at, body := range bodiesIn(file, symbols) {
		sizes[names[at]] += body.bytes()
	}
	return sizes
}

// bodiesIn measures each function once, however many names it has.
func bodiesIn(file *elf.File, symbols []elf.Symbol) map[place]*function {
	bodies := map[place]*function{}
	entries, tables := unwindSizes(file, symbols)
	for _, symbol := range symbols {
		if at := placeOf(symbol); isFunction(symbol) && bodies[at] == nil {
			bodies[at] = &function{Code: int(symbol.Size), Unwind: entries[at], Table: tables[at]}
		}
	}
	return bodies
}

// unwindSizes follows the relocations of .eh_frame, whose entries point first at a function and then at
// its exception table. It knows 64-bit objects only; in others a function counts as its code.
func unwindSizes(file *elf.File, symbols []elf.Symbol) (sizes, tableSizes map[place]int) {
	sizes, tableSizes = map[place]int{}, map[place]int{}
	table, relocations := file.Section(".eh_frame"), file.Section(".rela.eh_frame")
	if table == nil || relocations == nil || file.Class != elf.ELFCLASS64 {
		return sizes, tableSizes
	}
	entries, _ := table.Data()
	pointers := make([]elf.Rela64, relocations.Size/uint64(binary.Size(elf.Rela64{})))
	if binary.Read(relocations.Open(), file.ByteOrder, pointers) != nil {
		return sizes, tableSizes
	}
	owners := map[place]place{} // of the exception tables
	for start := 0; start+8 <= len(entries); {
		length := 4 + int(file.ByteOrder.Uint32(entries[start:]))
		var targets []place
		for ; len(pointers) > 0 && pointers[0].Off < uint64(start+length); pointers = pointers[1:] {
			if index := int(elf.R_SYM64(pointers[0].Info)) - 1; index >= 0 && index < len(symbols) {
				symbol := symbols[index]
				targets = append(targets, place{symbol.Section, symbol.Value + uint64(pointers[0].Addend)})
			}
		}
		if common := file.ByteOrder.Uint32(entries[start+4:]) == 0; !common && len(targets) > 0 {
			sizes[targets[0]] += length
			if len(targets) > 1 && int(targets[1].section) < len(file.Sections) {
				owners[targets[1]] = targets[0]
			}
		}
		start += length
	}
	tables := slices.SortedFunc(maps.Keys(owners), func(a, b place) int {
		return cmp.Or(cmp.Compare(a.section, b.section), cmp.Compare(a.offset, b.offset))
	})
	for i, at := range tables {
		end := file.Sections[at.section].Size
		if i+1 < len(tables) && tables[i+1].section == at.section {
			end = tables[i+1].offset
		}
		tableSizes[owners[at]] += int(end - at.offset)
	}
	return sizes, tableSizes
}
