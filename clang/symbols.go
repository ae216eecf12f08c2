package clang

import (
	"bytes"
	"debug/elf"
	"debug/macho"
	"debug/pe"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A role is what an object does about a global symbol.
type role int

const (
	unmentioned role = iota
	mayUse           // a weak reference
	needs
	shares // a definition of which the linker keeps one copy, as of an inline function
	defines
)

// A linkage is all that the linker can tell about an object from outside.
type linkage map[string]role

func readLinkage(object []byte) (linkage, error) {
	if file, err := elf.NewFile(bytes.NewReader(object)); err == nil {
		return elfLinkage(file)
	} else if file, err := macho.NewFile(bytes.NewReader(object)); err == nil {
		return machoLinkage(file), nil
	} else if bytes.HasPrefix(object, []byte(wasmMagic)) {
		return wasmLinkage(object)
	} else if file, err := pe.NewFile(bytes.NewReader(object)); err == nil {
		return coffLinkage(file)
	}
	return nil, errors.New("its object is not ELF, Mach-O, COFF or WebAssembly")
}

func roleOf(defined, weak bool) role {
	switch {
	case defined && weak:
		return shares
	case defined:
		return defines
	case weak:
		return mayUse
	}
	return needs
}

func elfLinkage(file *elf.File) (linkage, error) {
	symbols, err := file.Symbols()
	if err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		return nil, err
	}
	return linkageOf(symbols), nil
}

func linkageOf(symbols []elf.Symbol) linkage {
	l := linkage{}
	for _, s := range symbols {
		if binding := elf.ST_BIND(s.Info); binding != elf.STB_LOCAL {
			l[s.Name] = roleOf(s.Section != elf.SHN_UNDEF, binding != elf.STB_GLOBAL)
		}
	}
	return l
}

func machoLinkage(file *macho.File) linkage {
	const debugging, kind, external, weak = 0xe0, 0x0e, 0x01, 0xc0
	l := linkage{}
	if file.Symtab != nil {
		for _, s := range file.Symtab.Syms {
			if s.Type&debugging == 0 && s.Type&external != 0 {
				l[s.Name] = roleOf(s.Type&kind != 0 || s.Value != 0, s.Desc&weak != 0)
			}
		}
	}
	return l
}

func coffLinkage(file *pe.File) (linkage, error) {
	const external, weakExternal = 2, 105
	l := linkage{}
	for _, s := range file.Symbols {
		switch section := int(s.SectionNumber); {
		case s.StorageClass == weakExternal:
			l[s.Name] = mayUse
		case s.StorageClass != external:
		case section > len(file.Sections):
			return nil, errors.New("its object is damaged")
		default:
			merged := section > 0 && file.Sections[section-1].Characteristics&pe.IMAGE_SCN_LNK_COMDAT != 0
			l[s.Name] = roleOf(section != 0 || s.Value != 0, merged)
		}
	}
	return l, nil
}

// standsInFor reports whether an object with this linkage links wherever the other does. It may lack shared
// definitions, which is where most of the gain on C++ lies, since whoever uses one has its own copy.
func (l linkage) standsInFor(other linkage, onlyHere func(symbol string) bool) bool {
	for symbol, role := range l {
		if role == needs && memoryFunction.MatchString(symbol) && other.needsStringLibrary() {
			continue
		}
		if role <= needs && other[symbol] != role || role == defines && other[symbol] != defines {
			return false
		}
	}
	for symbol, role := range other {
		if role >= shares && l[symbol] != role && (role == defines || onlyHere(symbol)) {
			return false
		}
	}
	return true
}

var (
	memoryFunction = regexp.MustCompile(`^_?(mem(cpy|move|set|cmp)|bcmp)$`)
	stringMember   = regexp.MustCompile(`^_?_ZNK?(Ss|St(7__cxx11|3__1)12basic_stringIc)`)
)

// needsStringLibrary reports whether the object calls the standard library's compiled std::string. That calls the C
// library, so the program has its functions for memory. One that is linked without a C library may not.
func (l linkage) needsStringLibrary() bool {
	for symbol, role := range l {
		if role == needs && stringMember.MatchString(symbol) {
			return true
		}
	}
	return false
}

var (
	commentOrString = regexp.MustCompile(`//.*|(?s:/\*.*?\*/)|"(?:[^"\\\n]|\\.)*"`)
	// The head of a template or an inline function, up to its parameters.
	sharedHead = regexp.MustCompile(`\b(?:template|inline|constexpr)\b[^;{}]*\{`)
	calledName = regexp.MustCompile(`(\w+)\s*(?:<[^(){}]*>\s*)?(?:\(|::\s*operator\b)`)
)

// definedIn returns a test for the symbols of the templates and inline functions that a source defines itself. Other
// sources cannot have a copy of those, yet they can declare and call them, and link for as long as this one has it.
// It goes by the names in the text; a false match only means that clang's own object is kept.
func definedIn(source []byte) func(symbol string) bool {
	var spellings []string
	for _, head := range sharedHead.FindAll(commentOrString.ReplaceAll(source, nil), -1) {
		for _, match := range calledName.FindAllSubmatch(head, -1) {
			name := string(match[1])
			// The first spelling is Itanium's, and the others Microsoft's.
			spellings = append(spellings, strconv.Itoa(len(name))+name, "?"+name+"@", "$"+name+"@")
			if !strings.HasPrefix(name, "__") && name != "decltype" && name != "sizeof" && name != "requires" {
				break // what follows are parameters and initialisers
			}
		}
	}
	return func(symbol string) bool {
		return !standardLibrary.MatchString(symbol) &&
			slices.ContainsFunc(spellings, func(spelling string) bool { return strings.Contains(symbol, spelling) })
	}
}

var standardLibrary = regexp.MustCompile(`^_?_ZZ?N?K?[RO]?(S[tabsiod]|9__gnu_cxx)`)
