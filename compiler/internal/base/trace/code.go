package trace

import (
	"path"
	"reflect"
	"runtime"
	"strings"
)

// Code is where a step's Go function is.
type Code struct {
	Function string `json:"function"` // as Delve takes it
	File     string `json:"file"`     // from the top of the checkout
	Line     int    `json:"line"`
}

// Func returns the code of a function value.
func Func(function any) *runtime.Func { return runtime.FuncForPC(reflect.ValueOf(function).Pointer()) }

// CodeOf locates a function by its package, since the folder that nnc was built in means nothing to its user.
func CodeOf(f *runtime.Func) Code {
	file, line := f.FileLine(f.Entry())
	parent, function := path.Split(f.Name())
	_, parent, _ = strings.Cut(parent, "/nnc/")
	folder, _, _ := strings.Cut(function, ".")
	return Code{function, path.Join(parent, folder, path.Base(file)), line}
}
