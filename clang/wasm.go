package clang

import (
	"encoding/binary"
	"errors"
)

const wasmMagic = "\x00asm\x01\x00\x00\x00"

// A wasmReader reads a part of a WebAssembly object. Past the end it reads zeros, and notes the fault.
type wasmReader struct {
	data    []byte
	damaged *bool
}

func (r *wasmReader) number() uint64 {
	value, length := binary.Uvarint(r.data)
	if length <= 0 {
		r.data, *r.damaged = nil, true
		return 0
	}
	r.data = r.data[length:]
	return value
}

// part reads a length and that many bytes.
func (r *wasmReader) part() *wasmReader {
	length := r.number()
	if length > uint64(len(r.data)) {
		r.data, length, *r.damaged = nil, 0, true
	}
	part := &wasmReader{r.data[:length], r.damaged}
	r.data = r.data[length:]
	return part
}

func (r *wasmReader) name() string { return string(r.part().data) }

// wasmLinkage reads the imports, and the symbol table that WebAssembly's tool conventions describe.
func wasmLinkage(object []byte) (linkage, error) {
	const customSection, importSection, symbolTable = 0, 2, 8
	l, file := linkage{}, &wasmReader{object[len(wasmMagic):], new(bool)}
	for len(file.data) > 0 {
		switch id, section := file.number(), file.part(); {
		case id == importSection:
			section.imports(l)
		case id == customSection && section.name() == "linking":
			for section.number(); len(section.data) > 0; { // after the version
				if kind, table := section.number(), section.part(); kind == symbolTable {
					table.symbols(l)
				}
			}
		}
	}
	if *file.damaged {
		return nil, errors.New("its object is damaged")
	}
	return l, nil
}

func (r *wasmReader) imports(l linkage) {
	const function, table, memory = 0, 1, 2
	for n := r.number(); n > 0 && !*r.damaged; n-- {
		module, name, kind := r.name(), r.name(), r.number()
		// The linker makes the memory, the table of functions and the stack pointer.
		if kind != table && kind != memory && name != "__stack_pointer" {
			l[module+"."+name] = needs
		}
		if kind != function && kind != memory {
			r.number() // a type or an attribute
		}
		if hasMaximum := r.number()&1 != 0; kind == table || kind == memory {
			if r.number(); hasMaximum {
				r.number()
			}
		}
	}
}

func (r *wasmReader) symbols(l linkage) {
	const data, section = 1, 3
	const weak, local, undefined, explicitName = 0x01, 0x02, 0x10, 0x40
	for n := r.number(); n > 0 && !*r.damaged; n-- {
		kind, flags, name := r.number(), r.number(), ""
		defined := flags&undefined == 0
		if kind != data {
			r.number() // its index
		}
		if kind == data || kind != section && (defined || flags&explicitName != 0) {
			name = r.name()
		}
		if kind == data && defined {
			_, _, _ = r.number(), r.number(), r.number() // its segment, offset and size
		}
		if name != "" && flags&local == 0 {
			l[name] = roleOf(defined, flags&weak != 0)
		}
	}
}
