package route

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// splitter keeps a command's lists, chains and pipes on the host, and sends each stretch of other
// commands between them to the box. Each stretch gets a shell of its own.
type splitter struct {
	Router
	root string

	boxed     int
	displaced bool
	// What would be lost between the shells.
	setsVariables, readsVariables, steersShell bool
}

func (s *splitter) isFaithful() bool {
	return !s.steersShell && (!s.setsVariables || s.boxed == 1 && !s.readsVariables)
}

func (s *splitter) sequence(statements []*syntax.Stmt) []*syntax.Stmt {
	return s.stretches(statements, func(stretch []*syntax.Stmt) []*syntax.Stmt { return stretch })
}

// stretches replaces each stretch of statements that has nothing for the host by one call of the box.
func (s *splitter) stretches(statements []*syntax.Stmt, join func([]*syntax.Stmt) []*syntax.Stmt) []*syntax.Stmt {
	var routed []*syntax.Stmt
	for len(statements) > 0 {
		length := slices.IndexFunc(statements, s.staysOnHost)
		if length < 0 {
			length = len(statements)
		}
		if length == 0 {
			s.descend(statements[0])
			routed, statements = append(routed, statements[0]), statements[1:]
		} else {
			routed, statements = append(routed, s.box(join(statements[:length]))), statements[length:]
		}
	}
	return routed
}

// staysOnHost reports whether the statement is a host command, or a structure around one.
func (s *splitter) staysOnHost(statement *syntax.Stmt) bool {
	if statement.Coprocess || !s.allRedirectsOnHost(statement) {
		return false
	}
	switch command := statement.Cmd.(type) {
	case *syntax.CallExpr:
		return s.isHostCall(command)
	case *syntax.BinaryCmd:
		return slices.ContainsFunc(links(statement, command.Op), s.staysOnHost)
	case *syntax.Subshell:
		return callsHostProgram(command) && slices.ContainsFunc(command.Stmts, s.staysOnHost)
	case *syntax.Block:
		return callsHostProgram(command) && slices.ContainsFunc(command.Stmts, s.staysOnHost)
	}
	return false
}

func (s *splitter) descend(statement *syntax.Stmt) {
	switch command := statement.Cmd.(type) {
	case *syntax.CallExpr:
		s.descendWords(command)
	case *syntax.BinaryCmd:
		join := func(stretch []*syntax.Stmt) []*syntax.Stmt { return []*syntax.Stmt{chain(stretch, command.Op)} }
		statement.Cmd = chain(s.stretches(links(statement, command.Op), join), command.Op).Cmd
	case *syntax.Subshell:
		command.Stmts = s.sequence(command.Stmts)
	case *syntax.Block:
		command.Stmts = s.sequence(command.Stmts)
	}
	for _, redirect := range statement.Redirs {
		s.descendWords(redirect)
	}
}

func (s *splitter) descendWords(node syntax.Node) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ParamExp:
			s.readsVariables = s.readsVariables || node.Param.Value != "?"
		case *syntax.CmdSubst:
			node.Stmts = s.sequence(node.Stmts)
			return false
		}
		return true
	})
}

// links flattens a chain of one operator, such as a && b && c.
func links(statement *syntax.Stmt, operator syntax.BinCmdOperator) []*syntax.Stmt {
	command := statement.Cmd.(*syntax.BinaryCmd)
	var flat []*syntax.Stmt
	for _, side := range []*syntax.Stmt{command.X, command.Y} {
		if inner, ok := side.Cmd.(*syntax.BinaryCmd); !ok || inner.Op != operator || side.Negated {
			flat = append(flat, side)
		} else if flat == nil {
			flat = links(side, operator)
		} else {
			flat = append(flat, links(side, operator)...)
		}
	}
	return flat
}

func chain(links []*syntax.Stmt, operator syntax.BinCmdOperator) *syntax.Stmt {
	joined := links[0]
	for _, link := range links[1:] {
		joined = &syntax.Stmt{Position: joined.Pos(), Cmd: &syntax.BinaryCmd{Op: operator, X: joined, Y: link}}
	}
	return joined
}

func (s *splitter) box(statements []*syntax.Stmt) *syntax.Stmt {
	stretch := &syntax.File{Stmts: statements}
	s.boxed++
	s.displaced = s.displaced || callsHostProgram(stretch)
	syntax.Walk(stretch, s.noteState)
	// The printer writes a literal as it is, and starts a line where the position says so.
	call := &syntax.Lit{ValuePos: stretch.Pos(), ValueEnd: stretch.End(), Value: s.inBox(printed(stretch), s.root)}
	return &syntax.Stmt{Position: stretch.Pos(), Cmd: &syntax.CallExpr{Args: []*syntax.Word{{Parts: []syntax.WordPart{call}}}}}
}

// noteState looks for what a stretch leaves to later commands, or takes from earlier ones.
func (s *splitter) noteState(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.Subshell:
		return false
	case *syntax.DeclClause, *syntax.FuncDecl, *syntax.LetClause, *syntax.ArithmCmd, *syntax.ForClause:
		s.setsVariables = true
	case *syntax.ParamExp:
		s.steersShell = s.steersShell || node.Param == nil || slices.Contains([]string{"?", "!", "_", "PIPESTATUS"}, node.Param.Value)
	case *syntax.CallExpr:
		if len(node.Args) == 0 {
			s.setsVariables = true
			break
		}
		switch spell(node.Args[:1])[0] {
		case "source", ".", "eval", "read", "mapfile", "unset", "alias", "umask", "ulimit", "shopt":
			s.setsVariables = true
		case "cd", "pushd", "popd", "set", "exit", "exec", "return", "trap", "wait":
			s.steersShell = true
		}
	}
	return true
}
