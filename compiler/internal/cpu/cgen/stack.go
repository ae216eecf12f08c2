package cgen

// Stack copies bytes from args[1] into the row of args[0] that the int64 at args[2] names.
func Stack(bytes int) Launch {
	return Launch{Family: "stack", Params: []Param{param("bytes", bytes)}, Tasks: 1}
}
