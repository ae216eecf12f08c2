package caffe2

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// extensions are in order of preference.
var extensions = []string{".pb", ".pbtxt"}

func hasNetExtension(path string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
}

func isNamed(path, part string) bool {
	return hasNetExtension(path) && strings.Contains(filepath.Base(path), part)
}

// predictNetsIn lists a folder's predict nets: the binary ones, or else those in text.
func predictNetsIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // a file has none
	for _, extension := range extensions {
		for _, entry := range entries {
			if name := entry.Name(); strings.HasSuffix(name, "predict_net"+extension) && !strings.HasPrefix(name, ".") {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
		if paths != nil {
			break
		}
	}
	return paths
}

// IsModel reports whether a path, with that of the weights if there is one, names a Caffe2 model.
// ONNX files may end in .pb too.
func IsModel(path, initPath string) bool {
	return hasNetExtension(initPath) || initPath != "" && hasNetExtension(path) || predictNetsIn(path) != nil ||
		isNamed(path, "predict_net") || isNamed(path, "init_net") ||
		initNetBeside(path) != "" || filepath.Ext(path) == ".pbtxt"
}

// IsWhole reports whether a path names a model's folder,
// or a predict net with its weights beside it and no binary twin.
func IsWhole(path string) bool {
	if binary, isText := strings.CutSuffix(path, "txt"); isText {
		if _, err := os.Stat(binary); err == nil {
			return false
		}
	}
	return predictNetsIn(path) != nil || initNetBeside(path) != ""
}

// Name returns a model's name. That of its folder says more than "predict_net".
func Name(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	name := filepath.Base(path)
	if hasNetExtension(name) {
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	if name == "predict_net" {
		return filepath.Base(filepath.Dir(path))
	}
	return name
}

// initNetBeside returns the file that is named like a predict net, with "init" for "predict", or nothing.
func initNetBeside(path string) string {
	if !isNamed(path, "predict") {
		return ""
	}
	dir, name := filepath.Split(path)
	stem := strings.Replace(strings.TrimSuffix(name, filepath.Ext(name)), "predict", "init", 1)
	for _, extension := range extensions {
		if _, err := os.Stat(dir + stem + extension); err == nil {
			return dir + stem + extension
		}
	}
	return ""
}
