//! Whether buffers overlap: known from where they come from, or else tested before the loops run.

use super::linear::with_constant;
use super::nest::*;
use terrace_mlir::*;
use terrace_support::{HashMap, HashSet};

/// How many calls up a parameter is followed.
const MAX_CALL_DEPTH: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// An allocation or a tensor's buffer.
    Own(Value),
    Global(&'static str),
    Parameter(&'static str, usize),
    Unknown,
}

pub struct Origins {
    tensor_buffers: HashSet<Value>,
    /// The arguments of each call, for the functions whose calls are all known.
    calls: HashMap<&'static str, Vec<Values>>,
    apart: HashMap<(Value, Value), bool>,
}

/// The ops that lead to `buffer` from the memref that it is a view of, the nearest first.
fn view_ops(module: &Module, buffer: Value) -> impl Iterator<Item = OpRef<'_>> {
    let view_op = |buffer| {
        let takes_one = |op: &OpRef| op.operand_types().iter().filter(|ty| ty.is_memref()).count() == 1;
        let is_view =
            |op: &OpRef| op.name().starts_with("memref.") && op.effects().is_none() && op.data().regions.is_empty();
        module.definition(buffer).filter(is_view).filter(takes_one)
    };
    std::iter::successors(view_op(buffer), move |op| view_op(op.operands()[0]))
}

pub fn root_of(module: &Module, buffer: Value) -> Value {
    view_ops(module, buffer).last().map_or(buffer, |op| op.operands()[0])
}

/// Whether different subscripts are sure to give different elements.
fn is_injective(module: &Module, buffer: Value) -> bool {
    let keeps = |op: &OpRef| match op.mnemonic() {
        "subview" => op.ints("static_strides").iter().all(|&step| step > 0),
        name => matches!(name, "cast" | "transpose" | "expand_shape" | "collapse_shape"),
    };
    let sources = view_ops(module, buffer).take_while(keeps).map(|op| op.operand_type(0));
    [module.ty(buffer)].into_iter().chain(sources).any(|ty| ty.is_ranked() && ty.layout().is_none())
}

impl Origins {
    pub fn new(module: &Module, tensor_buffers: HashSet<Value>) -> Self {
        let root = module.op(module.root);
        let is_local = |op: &OpRef| op.text("sym_visibility") == "private" && !op.has("llvm.emit_c_interface");
        let mut calls: HashMap<_, Vec<Values>> =
            root.body(0).filter(is_local).map(|op| (op.text("sym_name"), Vec::new())).collect();
        root.walk(&mut |op| match op.name() {
            "func.call" => _ = calls.entry(op.text("callee")).and_modify(|all| all.push(op.operands().into())),
            "func.constant" => _ = calls.remove(op.text("value")),
            _ => {}
        });
        Self { tensor_buffers, calls, apart: HashMap::default() }
    }

    fn origin(&self, module: &Module, root: Value) -> Origin {
        let Some(op) = module.definition(root) else {
            let function = module.owner(module.block_of(root)).filter(|op| op.name() == "func.func");
            let parameter =
                function.and_then(|op| Some((op.text("sym_name"), op.args(0).iter().position(|&arg| arg == root)?)));
            return match parameter {
                _ if self.tensor_buffers.contains(&root) => Origin::Own(root),
                Some((name, position)) => Origin::Parameter(name, position),
                None => Origin::Unknown,
            };
        };
        match op.name() {
            "memref.get_global" => Origin::Global(op.text("name")),
            "memref.alloc" | "memref.alloca" => Origin::Own(root),
            _ if self.tensor_buffers.contains(&root) => Origin::Own(root),
            _ => Origin::Unknown,
        }
    }

    fn are_apart(&mut self, module: &Module, buffers: [Value; 2], depth: u32) -> bool {
        let [left, right] = buffers.map(|buffer| root_of(module, buffer));
        if let Some(&known) = self.apart.get(&(left, right)) {
            return known;
        }
        let is_apart = match [left, right].map(|root| self.origin(module, root)) {
            [left, right] if left == right => false,
            [Origin::Unknown, _] | [_, Origin::Unknown] => false,
            [Origin::Parameter(function, left), Origin::Parameter(_, right)] => {
                let calls = self.calls.get(function).filter(|_| depth < MAX_CALL_DEPTH).cloned();
                calls.is_some_and(|calls| {
                    calls.iter().all(|args| self.are_apart(module, [args[left], args[right]], depth + 1))
                })
            }
            [Origin::Parameter(..), Origin::Global(_)] | [Origin::Global(_), Origin::Parameter(..)] => false,
            _ => true,
        };
        self.apart.insert((left, right), is_apart);
        is_apart
    }

    /// Whether a copy from the first buffer to the second may as well come before the nests.
    pub fn spare(&mut self, module: &Module, copied: &[Value], nests: &[Nest]) -> bool {
        nests.iter().flat_map(Nest::stores).all(|store| self.are_apart(module, [copied[0], store.buffer], 0))
            && nests.iter().flat_map(Nest::accesses).all(|access| self.are_apart(module, [copied[1], access.buffer], 0))
    }

    /// What the transformations of these nests would assume without knowing it.
    pub fn doubts(&mut self, module: &Module, nests: &[Nest]) -> Doubts {
        let (mut doubts, mut buffers) = (Doubts::default(), Vec::new());
        for access in nests.iter().flat_map(Nest::accesses) {
            buffers.extend((!buffers.contains(&access.buffer)).then_some(access.buffer));
        }
        let is_written = |buffer| nests.iter().any(|nest| nest.writes(buffer));
        for (position, &buffer) in buffers.iter().enumerate() {
            for &other in buffers[..position].iter().filter(|&&other| is_written(buffer) || is_written(other)) {
                doubts.pairs.extend((!self.are_apart(module, [buffer, other], 0)).then_some([buffer, other]));
            }
            doubts.layouts.extend((is_written(buffer) && !is_injective(module, buffer)).then_some(buffer));
            // What a contraction uses again and again is copied or broadcast, so any stride will do.
            let wants_rows = |nest: &Nest| {
                let written = nest.variation(module).of(nest.stores().flat_map(Access::values));
                let is_reused =
                    |load: &Access| written.iter().any(|at| load.likely_stride(module, nest.loops[at].counter) == 0);
                let mut own = nest.accesses().filter(|access| access.buffer == buffer);
                own.any(|access| !is_reused(access) || !nest.is_contraction(module))
            };
            let last_stride = module.ty(buffer).strides().and_then(|strides| strides.0.last().copied());
            doubts.rows.extend((last_stride == Some(DYNAMIC) && nests.iter().any(wants_rows)).then_some(buffer));
        }
        doubts
    }
}

#[derive(Default)]
pub struct Doubts {
    /// Buffers that may overlap each other.
    pub pairs: Vec<[Value; 2]>,
    /// Buffers that may overlap themselves.
    layouts: Vec<Value>,
    /// Buffers whose last stride may not be 1.
    rows: Vec<Value>,
}

/// A buffer's first address, the address past its end, and whether those hold and its rows follow each other in order.
#[derive(Clone, Copy)]
struct Span {
    start: Value,
    end: Value,
    ascends: Value,
    is_ordered: Value,
    last_stride: Value,
}

fn span_of(builder: &mut Builder, buffer: Value) -> Span {
    let ty = builder.ty(buffer);
    let base = ty.edit(|shaped| (shaped.shape, shaped.layout) = (Vec::new(), None));
    let types = [vec![base], vec![Type::INDEX; 1 + 2 * ty.rank()]].concat();
    let metadata = builder.add("memref.extract_strided_metadata", &[&[buffer]], &types, &[]);
    let (metadata, yes) = (builder.module.op(metadata).results(), builder.constant(Attr::bool(true)));
    let ((sizes, strides), zero) = (metadata[2..].split_at(ty.rank()), builder.index(0));
    let (mut reach, mut ascends, mut is_ordered) = (zero, yes, yes);
    for (&size, &stride) in sizes.iter().zip(strides).rev() {
        for (all, predicate, least) in [(&mut ascends, "sge", zero), (&mut is_ordered, "sgt", reach)] {
            let holds = builder.compare(predicate, stride, least);
            *all = builder.apply("arith.andi", &[*all, holds]);
        }
        let last = with_constant(builder, "arith.addi", size, -1);
        let distance = builder.apply("arith.muli", &[last, stride]);
        reach = builder.apply("arith.addi", &[reach, distance]);
    }
    let (pointer, count) = (
        builder.value("memref.extract_aligned_pointer_as_index", &[buffer], Type::INDEX),
        with_constant(builder, "arith.addi", reach, 1),
    );
    let mut after = |address, elements| {
        let bytes = with_constant(builder, "arith.muli", elements, element_bytes(ty));
        builder.apply("arith.addi", &[address, bytes])
    };
    let start = after(pointer, metadata[1]);
    Span { start, end: after(start, count), ascends, is_ordered, last_stride: *strides.last().unwrap_or(&zero) }
}

impl Doubts {
    pub fn count(&self) -> usize {
        self.pairs.len() + self.layouts.len() + self.rows.len()
    }

    /// Computes whether all is as assumed.
    pub fn test(&self, builder: &mut Builder) -> Value {
        let (mut spans, mut conditions) = (HashMap::default(), Vec::new());
        let mut span = |builder: &mut Builder, buffer| *spans.entry(buffer).or_insert_with(|| span_of(builder, buffer));
        for pair in &self.pairs {
            let [left, right] = pair.map(|buffer| span(builder, buffer));
            let orders = [builder.compare("ule", left.end, right.start), builder.compare("ule", right.end, left.start)];
            conditions.extend([builder.apply("arith.ori", &orders), left.ascends, right.ascends]);
        }
        conditions.extend(self.layouts.iter().map(|&buffer| span(builder, buffer).is_ordered));
        for &buffer in &self.rows {
            let (stride, one) = (span(builder, buffer).last_stride, builder.index(1));
            conditions.push(builder.compare("eq", stride, one));
        }
        conditions[1..].iter().fold(conditions[0], |all, &condition| builder.apply("arith.andi", &[all, condition]))
    }

    /// Where the test has passed, makes the nests use buffers whose types say what it showed.
    pub fn apply(&self, builder: &mut Builder, nests: &mut [Nest]) {
        for &buffer in &self.rows {
            let (mut strides, offset) = builder.ty(buffer).strides().unwrap_or_default();
            *strides.last_mut().expect("a dynamic stride") = 1;
            let known = builder.value("memref.cast", &[buffer], builder.ty(buffer).with_strides(strides, offset));
            let accesses = nests.iter_mut().flat_map(Nest::accesses_mut);
            accesses.filter(|access| access.buffer == buffer).for_each(|access| access.buffer = known);
        }
    }
}
