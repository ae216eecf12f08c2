package clang

import (
	"regexp"
	"slices"
	"strings"
)

// A corpus may come from anywhere, and its arguments from a build that is gone. So only options that shape the code
// are kept. No word that is kept can spell a path that leaves the working folder, whatever clang takes it for.
var (
	plainWord = regexp.MustCompile(`^[\w+=,:.-]+$`)
	codeFlag  = regexp.MustCompile(`^-([fmgO]|(no|pic|vectorize|disable|discard|enable|relaxed|debug|debugger|dwarf|` +
		`exception|stack|split|target|tune|unwind|-target|-compress-debug)\b|pg$)`)
	notForCode = regexp.MustCompile(`plugin|^-f(embed|lto|thinlto|test-coverage|time-|module|syntax|ixit|save|crash)|` +
		`^-(module-|gen-|mllvm|mmlir)`)
	namesFile = regexp.MustCompile(`^[^=]*(file|path|dir|list|map|mappings|use|object|output|export|report|entry)=|` +
		`=list=|^-f.*\.[a-z]+$`)
	// An unknown option could take a setting's name for its value, and so make the setting's value an option.
	harmfulValue = regexp.MustCompile(`^-(load$|mllvm|X|-|.*(plugin|[=,]))`)

	// LLVM's own options can also load libraries and run programs, so they may only be switches and numbers.
	llvmSetting = regexp.MustCompile(`^--?[\w-]+(=(-?[\d.]+|true|false|always|never|intel|att))?$`)
	llvmAction  = regexp.MustCompile(`load|plugin|exec|view|print|dump|dot-|file|path|dir$|ml-inliner|interactive|help`)
)

// codeSettings are the options that shape the code and have their value in the next word.
var codeSettings = []string{
	"-triple", "-target", "-target-cpu", "-tune-cpu", "-target-feature", "-target-abi", "-mrelocation-model",
	"-pic-level", "-mfloat-abi", "-mfpmath", "-meabi", "-mthread-model", "-mcode-model", "-mregparm",
	"-msmall-data-limit", "-mlimit-float-precision", "-stack-protector", "-stack-protector-buffer-size",
	"-function-alignment", "-exception-model",
}

func isPlain(word string) bool { return plainWord.MatchString(word) && !strings.Contains(word, "..") }

// splitLLVMOptions makes two words of each -mllvm=OPTION that is not itself the value of -Xclang.
func splitLLVMOptions(args []string) (split []string) {
	for i, arg := range args {
		if option, ok := strings.CutPrefix(arg, "-mllvm="); ok && (i == 0 || args[i-1] != "-Xclang") {
			split, arg = append(split, "-mllvm"), option
		}
		split = append(split, arg)
	}
	return split
}

// confine filters the arguments of the driver or of -cc1.
func confine(args []string) (kept []string) {
	var forwarded []string
	args = splitLLVMOptions(args)
	for i := 0; i < len(args); i++ {
		option, value := args[i], ""
		if i+1 < len(args) {
			value = args[i+1]
		}
		// An unknown option that is followed by no option takes a value, and goes with it.
		takesValue := value != "" && value[0] != '-' &&
			!strings.HasPrefix(option, "-O") && !strings.Contains(option, "=")
		switch {
		case option == "-Xclang":
			forwarded = append(forwarded, value)
			i++
		case option == "-mllvm":
			name, _, _ := strings.Cut(value, "=")
			if i++; isPlain(value) && llvmSetting.MatchString(value) && !llvmAction.MatchString(name) {
				kept = append(kept, option, value)
			}
		case slices.Contains(codeSettings, option):
			if i++; isPlain(value) && !harmfulValue.MatchString(value) {
				kept = append(kept, option, value)
			}
		case strings.HasPrefix(option, "-plugin-arg-"):
			i++
		case !takesValue && isPlain(option) && codeFlag.MatchString(option) &&
			!notForCode.MatchString(option) && !namesFile.MatchString(option):
			kept = append(kept, option)
		}
	}
	if len(forwarded) > 0 {
		for _, word := range confine(forwarded) {
			kept = append(kept, "-Xclang", word)
		}
	}
	return kept
}

// codeOptions returns the command that makes an object from bitcode as the given arguments of -cc1 would.
func codeOptions(args []string) []string {
	return append([]string{"-cc1", "-emit-obj"}, confine(args)...)
}
