package promises

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// apiFacts returns the exported declarations of the package api/v1alpha1, with their types and values as written.
func (b build) apiFacts(t *testing.T) facts {
	files, err := filepath.Glob(b.path("api/v1alpha1/*.go"))
	check(t, err)
	found := facts{}
	for _, path := range files {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		check(t, err)
		ast.FileExports(file)
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				found.add("func %v %s(%v) %v", typesOf(node.Recv), node.Name, typesOf(node.Type.Params),
					typesOf(node.Type.Results))
			case *ast.TypeSpec:
				addTypeFacts(found, node)
			case *ast.ValueSpec:
				for i, name := range node.Names {
					found.add("%s %s %s = %s", name.Obj.Kind, name, types.ExprString(node.Type),
						types.ExprString(node.Values[i]))
				}
			default:
				return true
			}
			return false
		})
	}
	return found
}

func typesOf(fields *ast.FieldList) (names []string) {
	if fields == nil {
		return nil
	}
	for _, field := range fields.List {
		for range max(len(field.Names), 1) {
			names = append(names, types.ExprString(field.Type))
		}
	}
	return names
}

func addTypeFacts(found facts, spec *ast.TypeSpec) {
	structure, isStruct := spec.Type.(*ast.StructType)
	if !isStruct {
		found.add("type %s %s", spec.Name, types.ExprString(spec.Type))
		return
	}
	for _, field := range structure.Fields.List {
		key, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
		found.add("%s has the field %v %s, which is %q in JSON", spec.Name, field.Names,
			types.ExprString(field.Type), key)
	}
}

func TestTheGoPackageIsKept(t *testing.T) {
	requireBuilds(t)
	expectKept(t, released.apiFacts(t), current.apiFacts(t), 200)
}
