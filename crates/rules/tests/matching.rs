//! The rule language over a toy expression graph.

use terrace_rules::rules;

#[allow(non_upper_case_globals)]
mod ops {
    pub const constant: char = '#';
    pub const add: char = '+';
    pub const sub: char = '-';
    pub const icmp: char = '?';
    pub const ult: char = '<';
    pub const ugt: char = '>';

    #[derive(Default)]
    pub struct Extras(pub Option<char>);

    impl Extras {
        pub fn with(self, predicate: char) -> Self {
            Self(Some(predicate))
        }
    }

    #[derive(Clone, Copy)]
    pub struct Const(pub i64);

    impl Const {
        pub fn extract(cx: &super::Graph, node: usize) -> Option<Self> {
            Some(Self(cx.nodes[node].number))
        }
    }
}

#[derive(Default)]
struct Node {
    op: char,
    predicate: Option<char>,
    number: i64,
    operands: Vec<usize>,
}

#[derive(Default)]
struct Graph {
    nodes: Vec<Node>,
    fired: Vec<&'static str>,
}

impl Graph {
    fn op(&self, node: usize) -> char {
        self.nodes[node].op
    }
    fn operand(&self, node: usize, index: usize) -> usize {
        self.nodes[node].operands[index]
    }
    fn has(&self, node: usize, predicate: char) -> bool {
        self.nodes[node].predicate == Some(predicate)
    }
    fn is_integer(&self, node: usize, number: i64) -> bool {
        self.nodes[node].number == number
    }
    fn has_one_use(&self, node: usize) -> bool {
        self.nodes.iter().flat_map(|user| &user.operands).filter(|&&operand| operand == node).count() == 1
    }
    fn value(&self, node: usize) -> usize {
        node
    }
    fn integer(&mut self, _like: usize, number: i64) -> usize {
        self.nodes.push(Node { op: ops::constant, number, ..Node::default() });
        self.nodes.len() - 1
    }
    fn build(&mut self, op: char, extras: ops::Extras, operands: &[usize]) -> usize {
        self.nodes.push(Node { op, predicate: extras.0, number: 0, operands: operands.to_vec() });
        self.nodes.len() - 1
    }
    fn plain(&mut self, op: char, operands: &[usize]) -> usize {
        self.build(op, ops::Extras::default(), operands)
    }
    fn fired(&mut self, rule: &'static str) {
        self.fired.push(rule);
    }
}

rules! {
    fn rewrite(cx: &mut Graph, root: usize) -> usize;
    add_zero: add(x, 0) => x;
    cancel: add(sub(x, y), y) => x;
    /// The guard may reject.
    merge: add(one_use(add(x, Const(a))), Const(b)) if let Some(sum) = a.0.checked_add(b.0) => add(x, { cx.integer(x, sum) });
    borrow: icmp.ult(x, sub(x, y)) => icmp.ult(x, y);
}

#[test]
fn matches_commuted_and_mirrored_forms() {
    let mut graph = Graph::default();
    let (x, y) = (graph.plain('x', &[]), graph.plain('y', &[]));
    let difference = graph.plain(ops::sub, &[x, y]);
    for (operands, expected) in [([difference, y], Some(x)), ([y, difference], Some(x)), ([x, difference], None)] {
        let sum = graph.plain(ops::add, &operands);
        assert_eq!(rewrite(&mut graph, sum), expected);
    }
    for (predicate, fires) in [(ops::ugt, true), (ops::ult, false)] {
        let compare = graph.build(ops::icmp, ops::Extras(Some(predicate)), &[difference, x]);
        assert_eq!(rewrite(&mut graph, compare).is_some(), fires);
    }
}

#[test]
fn earlier_rules_win_and_guards_reject() {
    for (number, expected) in [(0, &["add_zero"][..]), (2, &["merge"]), (i64::MAX, &[])] {
        let mut graph = Graph::default();
        let (x, one, other) = (graph.plain('x', &[]), graph.integer(0, 1), graph.integer(0, number));
        let inner = graph.plain(ops::add, &[x, one]);
        let outer = graph.plain(ops::add, &[inner, other]);
        rewrite(&mut graph, outer);
        assert_eq!(graph.fired, expected);
    }
}
