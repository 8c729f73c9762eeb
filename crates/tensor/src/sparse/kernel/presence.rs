//! Where the body of a kernel may give an entry, and the merge lattice that follows from that.

use super::*;

/// How an op's result being an entry follows from its operands' being so.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    All,
    /// Either of the first two.
    Any,
    First,
    /// Either of those after the first.
    Choices,
    Always,
}

pub fn rule(op: OpRef) -> Rule {
    let is_known =
        ["arith.", "math.", "complex.", "sparse_tensor."].iter().any(|dialect| op.name().starts_with(dialect));
    let is_divisor = |value: Value| op.module.constant(value).is_some() && !is_zero(op.module, value);
    match op.mnemonic() {
        _ if !is_known => Rule::Always,
        "mulf" | "muli" | "mul" | "andi" => Rule::All,
        "addf" | "addi" | "add" | "subf" | "subi" | "sub" | "ori" | "xori" | "reduce" | "create" | "maxsi"
        | "maxui" | "minsi" | "minui" | "maximumf" | "minimumf" | "maxnumf" | "minnumf" => Rule::Any,
        "cmpi" | "cmpf" if is_false_for_zeros(op) => Rule::Any,
        "divf" | "divsi" | "divui" | "div" if is_divisor(op.operands()[1]) => Rule::First,
        "select" if op.name() == "arith.select" => Rule::Choices,
        "shli" | "shrsi" | "shrui" | "negf" | "neg" | "conj" | "absf" | "absi" | "abs" | "ceil" | "floor" | "round"
        | "roundeven" | "trunc" | "sqrt" | "cbrt" | "expm1" | "log1p" | "sin" | "tan" | "sinh" | "tanh" | "asin"
        | "atan" | "asinh" | "atanh" | "erf" | "ctpop" | "re" | "im" | "extf" | "truncf" | "extsi" | "extui"
        | "trunci" | "fptosi" | "fptoui" | "sitofp" | "uitofp" | "index_cast" | "index_castui" | "bitcast"
        | "select" => Rule::First,
        _ => Rule::Always,
    }
}

fn is_false_for_zeros(op: OpRef) -> bool {
    let cases =
        if op.mnemonic() == "cmpf" { &dialects::arith::FLOAT_PREDICATE } else { &dialects::arith::INT_PREDICATE };
    let predicate = op.attr("predicate").and_then(|predicate| cases.keyword(predicate));
    predicate.is_some_and(|name| ["ne", "lt", "gt"].iter().any(|end| name.ends_with(end)))
}

/// Whether a semiring op gives something in one of its regions.
pub fn has_case(op: OpRef, region: usize) -> bool {
    !op.blocks(region).is_empty() || region > 0 && op.has(["left_identity", "right_identity"][region - 1])
}

pub fn is_zero(module: &Module, value: Value) -> bool {
    let is_zero = |attr: &Attr| attr.bits().is_some_and(|bits| bits.is_zero());
    module
        .constant(value)
        .is_some_and(|attr| is_zero(&attr) || attr.items().len() == 2 && attr.items().iter().all(is_zero))
}

/// A condition on which operands have an entry. It refers to earlier nodes by their numbers.
#[derive(Clone)]
pub enum Node {
    Fixed(bool),
    Operand(usize),
    All(Vec<usize>),
    Any(Vec<usize>),
}

/// The last node is the whole condition. It mentions every operand whose value matters.
#[derive(Clone)]
pub struct Presence {
    nodes: Vec<Node>,
    /// Whether the body gives an entry wherever the condition holds.
    pub is_exact: bool,
}

impl Presence {
    const NEVER: usize = 0;
    const ALWAYS: usize = 1;

    pub fn new(args: &[Node]) -> Self {
        Self { nodes: [&[Node::Fixed(false), Node::Fixed(true)], args].concat(), is_exact: true }
    }

    fn push(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// A node that always holds, but needs the values of `others`.
    fn reading(&mut self, others: &[usize]) -> usize {
        self.push(Node::Any([&[Self::ALWAYS], others].concat()))
    }

    fn when(&mut self, node: usize, others: &[usize]) -> usize {
        let others = self.reading(others);
        self.push(Node::All(vec![node, others]))
    }

    /// The condition that always holds.
    pub fn everywhere(args: &[Node]) -> Self {
        let mut presence = Self::new(args);
        presence.reading(&(0..presence.nodes.len()).collect::<Vec<_>>());
        presence
    }

    /// Where the body of `op` may give an entry, if its arguments are present as `args` says.
    pub fn of(op: OpRef, args: &[Node]) -> Self {
        let mut this = Self::new(args);
        let mut known: HashMap<Value, usize> = op.args(0).iter().copied().zip(2..).collect();
        for inner in op.body(0).filter(|inner| !inner.is(Traits::CONSTANT)) {
            let find = |value: &Value| {
                *known.get(value).unwrap_or(if is_zero(op.module, *value) { &Self::NEVER } else { &Self::ALWAYS })
            };
            let (own, mut read) = (inner.operands().iter().map(find).collect::<Vec<_>>(), Vec::new());
            inner.walk(&mut |user| read.extend(user.operands().iter().filter_map(|value| known.get(value))));
            let node = match (inner.name(), rule(inner)) {
                ("linalg.yield", _) => own[0],
                ("sparse_tensor.unary", _) => {
                    this.is_exact &= has_case(inner, 0) || !has_case(inner, 1);
                    if has_case(inner, 1) {
                        Self::ALWAYS
                    } else if has_case(inner, 0) {
                        own[0]
                    } else {
                        Self::NEVER
                    }
                }
                ("sparse_tensor.binary", _) => {
                    let cases = [this.push(Node::All(own.clone())), own[0], own[1]];
                    this.is_exact &= has_case(inner, 0) || !has_case(inner, 1) && !has_case(inner, 2);
                    this.push(Node::Any(
                        (0..3).filter(|&region| has_case(inner, region)).map(|region| cases[region]).collect(),
                    ))
                }
                (_, Rule::All) => this.push(Node::All(own)),
                (_, Rule::Any) => this.push(Node::Any(own[..2].into())),
                (_, Rule::Choices) => this.push(Node::Any(own[1..].into())),
                (_, Rule::First) => own[0],
                (_, Rule::Always) => Self::ALWAYS,
            };
            this.is_exact &= inner.name() != "sparse_tensor.select";
            let node = this.when(node, &read);
            known.extend(inner.results().into_iter().map(|result| (result, node)));
        }
        this
    }

    pub fn or_operand(&self, operand: usize) -> Self {
        let (mut wider, root) = (self.clone(), self.nodes.len() - 1);
        let node = wider.push(Node::Operand(operand));
        wider.push(Node::Any(vec![root, node]));
        wider
    }

    fn states(&self, is_present: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut states = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            states.push(match node {
                &Node::Fixed(holds) => holds,
                &Node::Operand(operand) => is_present(operand),
                Node::All(nodes) => nodes.iter().all(|&node| states[node]),
                Node::Any(nodes) => nodes.iter().any(|&node| states[node]),
            });
        }
        states
    }

    pub fn holds(&self, is_present: impl Fn(usize) -> bool) -> bool {
        self.states(is_present)[self.nodes.len() - 1]
    }

    /// The present operands that make a difference. In `a * b + c` without `b`, that is only `c`.
    pub fn relevant(&self, is_present: impl Fn(usize) -> bool) -> Vec<usize> {
        let (states, mut operands) = (self.states(is_present), Vec::new());
        let mut is_reached: Vec<bool> = (1..=self.nodes.len()).map(|count| count == self.nodes.len()).collect();
        for (number, node) in self.nodes.iter().enumerate().rev() {
            match node {
                _ if !is_reached[number] || !states[number] => {}
                Node::Operand(operand) => operands.push(*operand),
                Node::All(nodes) | Node::Any(nodes) => nodes.iter().for_each(|&node| is_reached[node] = true),
                Node::Fixed(_) => {}
            }
        }
        operands
    }

    /// The condition, with a flag for each operand.
    pub fn test(&self, c: &Code, flags: &[Value]) -> Value {
        let mut tests = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            tests.push(match node {
                &Node::Fixed(holds) => c.get(holds),
                &Node::Operand(operand) => flags[operand],
                Node::All(nodes) => c.all(nodes.iter().map(|&node| tests[node])),
                Node::Any(nodes) => c.any(nodes.iter().map(|&node| tests[node])),
            });
        }
        tests[self.nodes.len() - 1]
    }

    /// The points of the merge lattice of some operands, the largest first: each is a set of them that can give entries
    /// once the others have run out. `may_be_present` tells of the remaining operands.
    pub fn lattice(&self, walked: &[usize], may_be_present: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
        let subset = |bits: usize| {
            (0..walked.len()).filter(|bit| bits >> bit & 1 == 1).map(|bit| walked[bit]).collect::<Vec<_>>()
        };
        let is_point = |point: &Vec<usize>| {
            let is_present =
                |operand| if walked.contains(&operand) { point.contains(&operand) } else { may_be_present(operand) };
            let relevant = self.relevant(is_present);
            self.holds(is_present) && point.iter().all(|operand| relevant.contains(operand))
        };
        let mut points: Vec<Vec<usize>> = (0..1 << walked.len()).map(subset).filter(is_point).collect();
        points.sort_by_key(|point| std::cmp::Reverse(point.len()));
        points
    }
}
