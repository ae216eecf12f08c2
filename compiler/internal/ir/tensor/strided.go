package tensor

// Strided returns the tensor whose index i is t's element at offset + sum(i[a] * strides[a]). The shape has at least
// one axis. A single run of adjacent elements shares t's data.
func (t *Tensor) Strided(shape Shape, strides []int, offset int) *Tensor {
	size, count := t.DType.Size(), shape.Count()
	if count > 0 && len(shape) == 1 && strides[0] == 1 {
		return &Tensor{Type: Type{t.DType, shape}, Data: t.Data[offset*size : (offset+count)*size]}
	}
	selected := New(t.DType, shape)
	switch {
	case count == 0:
	case size == 1:
		selectInto(Elements[uint8](selected), Elements[uint8](t), offset, shape, strides)
	case size == 2:
		selectInto(Elements[uint16](selected), Elements[uint16](t), offset, shape, strides)
	case size == 4:
		selectInto(Elements[uint32](selected), Elements[uint32](t), offset, shape, strides)
	default:
		selectInto(Elements[uint64](selected), Elements[uint64](t), offset, shape, strides)
	}
	return selected
}

func selectInto[T Element](dst, src []T, offset int, shape Shape, strides []int) {
	switch {
	case len(shape) == 1 && strides[0] == 1:
		copy(dst, src[offset:])
		return
	case len(shape) == 1:
		stride := strides[0]
		for i := range dst {
			dst[i] = src[offset+i*stride]
		}
		return
	case len(shape) == 2 && strides[0] == 1:
		transposeInto(dst, src, offset, shape[0], shape[1], strides[1])
		return
	}
	inner := len(dst) / shape[0]
	for i := range shape[0] {
		selectInto(dst[i*inner:(i+1)*inner], src, offset+i*strides[0], shape[1:], strides[1:])
	}
}

// transposeInto works in square tiles, so that it uses all of each cache line that it touches.
func transposeInto[T Element](dst, src []T, offset, rows, columns, stride int) {
	const tile = 32
	for top := 0; top < rows; top += tile {
		for left := 0; left < columns; left += tile {
			for row := top; row < min(top+tile, rows); row++ {
				part, from := dst[row*columns+left:row*columns+min(left+tile, columns)], offset+row+left*stride
				for i := range part {
					part[i] = src[from+i*stride]
				}
			}
		}
	}
}
