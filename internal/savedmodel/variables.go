package savedmodel

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"
	"os"
	"path/filepath"
	"strings"

	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/storage"
	"github.com/syndtr/goleveldb/leveldb/table"
	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/internal/savedmodel/tfpb"
)

// Variable returns the checkpointed value of the VarHandleOp or VariableV2 node of that name.
func (m *Model) Variable(name string) (*Tensor, error) {
	if m.variables == nil {
		variables, err := m.restore()
		if err != nil {
			return nil, err
		}
		m.variables = variables
	}
	if m.variables[name] == nil {
		return nil, fmt.Errorf("variable %q has no numeric value in the checkpoint", name)
	}
	return m.variables[name], nil
}

// restore does what the saver's restore op would. Nothing else ties a variable to its key: names do not.
func (m *Model) restore() (map[string]*Tensor, error) {
	keys := map[string]string{}
	start := ParseReference(m.meta.GetSaverDef().GetRestoreOpName()).Node
	if err := m.rootScope().findAssignments(start, map[string]bool{}, keys); err != nil {
		return nil, err
	}
	checkpoint, err := openCheckpoint(filepath.Join(m.Dir, "variables", "variables"))
	if err != nil {
		return nil, fmt.Errorf("variables/variables.index is missing or damaged: %w", err)
	}
	variables := map[string]*Tensor{}
	for name, key := range keys {
		if variables[name], err = checkpoint.read(key); err != nil {
			return nil, fmt.Errorf("variable %q: %w", name, err)
		}
	}
	return variables, nil
}

// findAssignments records in keys the checkpoint key of each variable that running a node restores.
func (s *scope) findAssignments(name string, seen map[string]bool, keys map[string]string) error {
	def := s.defs[name]
	if def == nil || seen[name] {
		return nil
	}
	seen[name] = true
	if def.Op == "AssignVariableOp" || def.Op == "Assign" {
		return s.recordAssignment(def, keys)
	}
	if isCall(def) {
		callee, err := s.enter(def)
		if err != nil {
			return err
		}
		inner := map[string]bool{}
		for _, node := range callee.function.NodeDef {
			if err := callee.findAssignments(node.Name, inner, keys); err != nil {
				return err
			}
		}
	}
	for _, input := range def.Input {
		if err := s.findAssignments(ParseReference(strings.TrimPrefix(input, "^")).Node, seen, keys); err != nil {
			return err
		}
	}
	return nil
}

func (s *scope) recordAssignment(def *tfpb.Node, keys map[string]string) error {
	variable, err := s.resolveInput(def, 0)
	if err != nil {
		return err
	}
	value, err := s.resolveInput(def, 1)
	if err != nil {
		return err
	}
	if value.Node.Op == "RestoreV2" && len(value.Node.Inputs) > 1 {
		if names := value.Node.Inputs[1].Node.Attr["value"].GetTensor().GetStringVal(); value.Index < len(names) {
			keys[variable.Node.Name] = string(names[value.Index])
		}
	}
	return nil
}

// A checkpoint is an index, in LevelDB's table format, into one or more files of raw tensors.
type checkpoint struct {
	prefix string
	index  *table.Reader
	header tfpb.BundleHeader
}

func openCheckpoint(prefix string) (*checkpoint, error) {
	data, err := os.ReadFile(prefix + ".index")
	if err != nil {
		return nil, err
	}
	if err := checkFooter(data); err != nil {
		return nil, err
	}
	c := &checkpoint{prefix: prefix}
	err = guardTable(func() error {
		strict := &opt.Options{Strict: opt.StrictAll}
		c.index, err = table.NewReader(bytes.NewReader(data), int64(len(data)), storage.FileDesc{}, nil, nil, strict)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := c.lookUp("", &c.header); err != nil {
		return nil, err
	}
	if c.header.Endianness != 0 {
		return nil, errors.New("it was written on a big-endian machine")
	}
	return c, nil
}

// checkFooter bounds the two block offsets and sizes that end a table. They have no checksum, and the
// reader would allocate whatever they say.
func checkFooter(index []byte) error {
	const footerSize = 48
	footer := bytes.NewReader(index[max(len(index)-footerSize, 0):])
	for range 4 {
		if n, err := binary.ReadUvarint(footer); err != nil || n > uint64(len(index)) {
			return errors.New("its footer points outside it")
		}
	}
	return nil
}

// guardTable turns into an error the reader's panic on a block that contradicts itself.
func guardTable(read func() error) (err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("bad block: %v", problem)
		}
	}()
	return read()
}

func (c *checkpoint) lookUp(key string, record proto.Message) error {
	return guardTable(func() error {
		value, err := c.index.Get([]byte(key), nil)
		if err != nil {
			return fmt.Errorf("checkpoint key %q: %w", key, err)
		}
		return proto.Unmarshal(value, record)
	})
}

// read returns nil for a tensor that is not numeric.
func (c *checkpoint) read(key string) (*Tensor, error) {
	var entry tfpb.BundleEntry
	if err := c.lookUp(key, &entry); err != nil {
		return nil, err
	}
	t := &Tensor{Type: TypeOf(entry.Dtype), Shape: ShapeOf(entry.Shape)}
	if t.Type.Size() == 0 {
		return nil, nil
	}
	if len(entry.Slices) > 0 {
		return nil, errors.New("partitioned variables are not supported")
	}
	count, err := Elements(t.Shape)
	if err != nil {
		return nil, err
	}
	shard, err := os.Open(fmt.Sprintf("%s.data-%05d-of-%05d", c.prefix, entry.ShardId, c.header.NumShards))
	if err != nil {
		return nil, err
	}
	defer func() { _ = shard.Close() }()
	data := make([]byte, count*t.Type.Size())
	if _, err := shard.ReadAt(data, entry.Offset); err != nil {
		return nil, fmt.Errorf("%s is cut short: %w", shard.Name(), err)
	}
	const maskDelta = 0xa282ead8
	sum := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	if bits.RotateLeft32(sum, -15)+maskDelta != entry.Crc32C {
		return nil, fmt.Errorf("%s is damaged: a checksum does not match", shard.Name())
	}
	t.Data = t.Type.Decode(nil, data)
	return t, nil
}
