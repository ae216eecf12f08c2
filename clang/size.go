package clang

import (
	"bytes"
	"debug/elf"
	"regexp"
)

// An objectSize measures an object file as the text column of size(1) does: code, constants and unwind tables.
type objectSize struct {
	Text   int
	Code   int            // the part of Text that is .text
	Unwind int            // the part that is unwind and exception tables
	Groups map[string]int // the parts of Text that the linker keeps only one copy of, by symbol
}

var unwindSection = regexp.MustCompile(`^\.(eh_frame|gcc_except_table|ARM\.ex)`)

// measure falls back on the file's length for an object that is not ELF.
func measure(object []byte) objectSize {
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		return objectSize{Text: len(object), Code: len(object)}
	}
	text := func(s *elf.Section) int {
		if s.Flags&elf.SHF_ALLOC == 0 || s.Flags&elf.SHF_WRITE != 0 && s.Flags&elf.SHF_EXECINSTR == 0 {
			return 0
		}
		return int(s.Size)
	}
	size := objectSize{Groups: map[string]int{}}
	for _, section := range file.Sections {
		if size.Text += text(section); section.Flags&elf.SHF_EXECINSTR != 0 {
			size.Code += text(section)
		} else if unwindSection.MatchString(section.Name) {
			size.Unwind += text(section)
		}
	}
	// A discarded function takes its entry in the one unwind table with it; entries are much of a size.
	symbols, _ := file.Symbols()
	functions, unwindEntry := 0, 0
	for _, symbol := range symbols {
		if isFunction(symbol) {
			functions++
		}
	}
	if table := file.Section(".eh_frame"); table != nil && functions > 0 {
		unwindEntry = text(table) / functions
	}
	for _, group := range file.Sections {
		if group.Type != elf.SHT_GROUP || group.Info == 0 || int(group.Info) > len(symbols) {
			continue
		}
		words, _ := group.Data() // a flag, then section numbers
		for at := 4; at+4 <= len(words); at += 4 {
			if index := int(file.ByteOrder.Uint32(words[at:])); index < len(file.Sections) {
				member, name := file.Sections[index], symbols[group.Info-1].Name
				if size.Groups[name] += text(member); member.Flags&elf.SHF_EXECINSTR != 0 {
					size.Groups[name] += unwindEntry
				}
			}
		}
	}
	return size
}

// linkedShare estimates what the object adds to a program in which copies[symbol] objects define each group.
func (s objectSize) linkedShare(copies map[string]int) float64 {
	// Whole numbers add up the same in any order, and a map's order varies.
	const scale = 1 << 10
	share := s.Text * scale
	for symbol, size := range s.Groups {
		share -= size*scale - size*scale/max(copies[symbol], 1)
	}
	return float64(share) / scale
}
