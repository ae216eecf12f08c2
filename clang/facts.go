package clang

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"hash"
	"hash/fnv"
)

// A function is what the object that clang makes on its own says of one. That object is made anyway, to be beaten,
// and it holds what the inliner cannot know: the function's linkage, its size in bytes, and the calls that are left.
type function struct {
	Role      role // unmentioned if it is local
	Code      int
	Unwind    int // its entry in the unwind table
	Table     int // of its landing pads
	Calls     int // from the object's code, unless it is local
	Addresses int // other references, likewise

	// Functions with the same print are likely to be folded into one by the linker. It is 0 for one that cannot be.
	Print uint64
	Twins int // the functions of the object that have its print, itself among them
}

func (f function) bytes() int { return f.Code + f.Unwind + f.Table }

// facts has the functions that an object defines, under each of their names.
type facts map[string]function

// factsOf knows only the linkage of an object that is not ELF.
func factsOf(objects ...[]byte) facts {
	all := facts{}
	for _, object := range objects {
		if file, err := elf.NewFile(bytes.NewReader(object)); err == nil {
			all.addELF(file)
			continue
		}
		roles, _ := readLinkage(object)
		for name, role := range roles {
			if role >= shares {
				all[name] = function{Role: role}
			}
		}
	}
	return all
}

func (all facts) addELF(file *elf.File) {
	symbols, _ := file.Symbols()
	bodies := bodiesIn(file, symbols)
	fingerprint(file, symbols, bodies)
	eachReference(file, func(_ elf.SectionIndex, symbol int, isCall bool) {
		if symbol < 0 || symbol >= len(symbols) || elf.ST_BIND(symbols[symbol].Info) == elf.STB_LOCAL {
			return // whether a local function has relocations depends on -ffunction-sections
		}
		if body := bodies[placeOf(symbols[symbol])]; body != nil && isCall {
			body.Calls++
		} else if body != nil {
			body.Addresses++
		}
	})
	for _, symbol := range symbols {
		if isFunction(symbol) {
			f := *bodies[placeOf(symbol)]
			if binding := elf.ST_BIND(symbol.Info); binding != elf.STB_LOCAL {
				f.Role = roleOf(true, binding != elf.STB_GLOBAL)
			}
			all[symbol.Name] = f
		}
	}
}

// fingerprint hashes each function that has a section to itself and no landing pads, as lld folds no others. A function
// that it refers to counts by its code, and anything else by its name.
func fingerprint(file *elf.File, symbols []elf.Symbol, bodies map[place]*function) {
	code, hashes := map[place][]byte{}, map[elf.SectionIndex]hash.Hash64{}
	for at, body := range bodies {
		if int(at.section) < len(file.Sections) && file.Sections[at.section].Size == uint64(body.Code) &&
			body.Table == 0 {
			code[at], _ = file.Sections[at.section].Data()
			hashes[at.section] = fnv.New64a()
			_, _ = hashes[at.section].Write(code[at])
		}
	}
	eachReference(file, func(from elf.SectionIndex, symbol int, _ bool) {
		if hashes[from] != nil && symbol >= 0 && symbol < len(symbols) {
			target := code[placeOf(symbols[symbol])]
			if target == nil {
				target = []byte(symbols[symbol].Name)
			}
			_, _ = hashes[from].Write(target)
		}
	})
	twins := map[uint64]int{}
	for at := range code {
		bodies[at].Print = hashes[at.section].Sum64()
		twins[bodies[at].Print]++
	}
	for _, body := range bodies {
		body.Twins = max(twins[body.Print], 1)
	}
}

// eachReference visits the relocations of an object's code and data.
func eachReference(file *elf.File, visit func(from elf.SectionIndex, symbol int, isCall bool)) {
	for _, section := range file.Sections {
		if section.Type != elf.SHT_RELA && section.Type != elf.SHT_REL || int(section.Info) >= len(file.Sections) {
			continue
		}
		target := file.Sections[section.Info]
		if target.Flags&elf.SHF_ALLOC == 0 || target.Name == ".eh_frame" || target.Name == ".ARM.exidx" {
			continue
		}
		entries, _ := section.Data()
		for size := int(section.Entsize); size >= 8 && len(entries) >= size; entries = entries[size:] {
			symbol, kind := relocationOf(file.Class, file.ByteOrder, entries[:size])
			visit(
				elf.SectionIndex(section.Info),
				symbol-1,
				target.Flags&elf.SHF_EXECINSTR != 0 && isCall(file.Machine, kind),
			)
		}
	}
}

func relocationOf(class elf.Class, order binary.ByteOrder, entry []byte) (symbol int, kind uint32) {
	if class == elf.ELFCLASS64 && len(entry) >= 16 {
		info := order.Uint64(entry[8:])
		return int(elf.R_SYM64(info)), elf.R_TYPE64(info)
	}
	info := order.Uint32(entry[4:])
	return int(elf.R_SYM32(info)), elf.R_TYPE32(info)
}

// isCall takes any reference from code for a call, on machines that it does not know.
func isCall(machine elf.Machine, kind uint32) bool {
	switch machine {
	case elf.EM_X86_64:
		return elf.R_X86_64(kind) == elf.R_X86_64_PLT32
	case elf.EM_AARCH64:
		return elf.R_AARCH64(kind) == elf.R_AARCH64_CALL26 || elf.R_AARCH64(kind) == elf.R_AARCH64_JUMP26
	}
	return true
}
