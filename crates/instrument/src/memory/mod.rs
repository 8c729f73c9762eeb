//! The memory sanitizer: a shadow bit for each bit of a value or of memory, which is set while that is uninitialized.
//!
//! Copying such bits is no fault. It is one when they decide a branch, an address, or a `noundef` argument or result.

mod accesses;
mod calls;
mod operations;
mod varargs;

use crate::branches::{Branches, leave_unless, stop_or_go_on};
use crate::runtime::{self, Area};
use crate::shadow::{self, Companions, union};
use crate::{Settings, is_exempt};
use terrace_analysis::Flow;
use terrace_ir::*;
use terrace_support::{BitSet, HashMap, SmallVec};

/// How many places are kept at which one shadow was found to be clean.
const MAX_CHECKS_KEPT: usize = 4;
/// How far a check of a union is followed to its parts.
const MAX_PARTS_DEPTH: u32 = 4;

/// An area for shadows, and one for their origins at the same offsets.
#[derive(Clone, Copy)]
struct Channel {
    shadows: Area,
    origins: Area,
}

pub struct Tool<'a> {
    settings: &'a Settings,
    arguments: Channel,
    result: Channel,
    variadic: Channel,
    /// How many bytes of the variadic arguments are on the stack.
    variadic_overflow: Area,
}

impl<'a> Tool<'a> {
    pub fn new(module: &mut Module, settings: &'a Settings) -> Self {
        runtime::add_structor(module, "llvm.global_ctors", "msan.module_ctor", 0, |b| {
            _ = runtime::call(b, "__msan_init", &[])
        });
        let values =
            [("__msan_track_origins", settings.track_origins), ("__msan_keep_going", settings.recovers.into())];
        values
            .into_iter()
            .filter(|setting| setting.1 != 0)
            .for_each(|(name, value)| runtime::setting(module, name, value));
        let area = |name: &str| Area::new(module, &format!("__msan_{name}_tls"));
        let [arguments, result, variadic] = ["param", "retval", "va_arg"]
            .map(|name| Channel { shadows: area(name), origins: area(&format!("{name}_origin")) });
        Self { settings, arguments, result, variadic, variadic_overflow: area("va_arg_overflow_size") }
    }

    pub fn instrument(&self, b: Builder) {
        let order = shadow::walking_order(b.function);
        let mut walker = Walker {
            tool: self,
            is_checked: b.function.attrs(b.module, AttrPlace::Function).has(Attr::SanitizeMemory),
            flow: Flow::new(b.function),
            suspects: BitSet::default(),
            shadows: Companions::new(b.function),
            origins: Companions::new(b.function),
            found_clean: HashMap::default(),
            shadow_pointers: HashMap::default(),
            scoped_slots: BitSet::default(),
            saved_variadic: None,
            branches: Branches::default(),
            b,
        };
        walker.find_suspects(&order);
        walker.enter_function(&order);
        order.into_iter().for_each(|inst| walker.visit(inst));
        let (shadows, origins) = (walker.shadows.take_phis(), walker.origins.take_phis());
        shadow::complete_phis(&mut walker, |walker| &mut walker.b, shadows, Walker::shadow);
        shadow::complete_phis(&mut walker, |walker| &mut walker.b, origins, Walker::origin);
        walker.branches.finish(&mut walker.b);
    }
}

struct Walker<'a> {
    b: Builder<'a>,
    tool: &'a Tool<'a>,
    /// If not, the function reports nothing, and all that it stores or passes on counts as initialized.
    is_checked: bool,
    flow: Flow,
    /// The values that may have uninitialized bits.
    suspects: BitSet<Inst>,
    shadows: Companions,
    origins: Companions,
    /// The blocks in which each shadow has passed a check, and after which it is therefore clean.
    found_clean: HashMap<Value, SmallVec<[Block; MAX_CHECKS_KEPT]>>,
    /// The shadows of the pointers that the current block has used since its last call.
    shadow_pointers: HashMap<Value, Value>,
    /// The slots that are poisoned each time that their lifetime starts.
    scoped_slots: BitSet<Inst>,
    saved_variadic: Option<varargs::Saved>,
    branches: Branches<'static>,
}

fn shadow_type(module: &Module, ty: Type) -> Type {
    shadow::map_leaves(module, ty, &|leaf| match leaf.scalar() {
        lane if lane.is_int() || lane.is_float() || lane.is_ptr() => {
            leaf.with_scalar(Type::int(module.scalar_bits(lane)))
        }
        _ => Type::I1,
    })
}

/// Whether any bit of a shadow is set.
fn is_dirty(b: &mut Builder, shadow: Value) -> Value {
    shadow::collapse(b, shadow, Type::I1, &|b, leaf| {
        let ty = b.type_of(leaf);
        let bits = match ty.lanes() * ty.width() {
            _ if !ty.is_vector() => leaf,
            width @ ..=64 => b.bitcast(leaf, Type::int(width)),
            width if width.is_multiple_of(64) => {
                let words = b.bitcast(leaf, Type::vector(Type::I64, width / 64));
                b.intrinsic(Intrinsic::ReduceOr, Type::I64, &[words])
            }
            _ => b.intrinsic(Intrinsic::ReduceOr, ty.scalar(), &[leaf]),
        };
        if b.type_of(bits) == Type::I1 { bits } else { b.icmp_int(IntPredicate::Ne, bits, 0) }
    })
}

fn has_undefined_part(module: &Module, constant: Value) -> bool {
    match module.constant_kind(constant) {
        Some(ConstantKind::Undef | ConstantKind::Poison) => true,
        Some(ConstantKind::Aggregate(parts)) => parts.iter().any(|&part| has_undefined_part(module, part)),
        _ => false,
    }
}

impl Walker<'_> {
    fn tracks_origins(&self) -> bool {
        self.tool.settings.track_origins > 0
    }

    fn shadow_type(&self, value: Value) -> Type {
        shadow_type(self.b.module, self.b.type_of(value))
    }

    fn is_clean(&self, shadow: Value) -> bool {
        self.b.module.is_zero(shadow)
    }

    /// Follows what comes from memory, from callers, from callees and from `undef`, so that counters need no shadow.
    fn find_suspects(&mut self, order: &[Inst]) {
        if !self.is_checked {
            return;
        }
        let (function, module) = (&*self.b.function, self.b.module);
        let is_source = |&inst: &Inst| match function.opcode(inst) {
            Opcode::Load => true,
            Opcode::Call | Opcode::Invoke => !self.checks_result_of(inst),
            _ if crate::accesses::Masked::of(&self.b, inst).is_some() => true,
            _ => function.operands(inst).any(|operand| has_undefined_part(module, operand)),
        };
        let arguments = function.args().filter(|arg| !self.checks_own(AttrPlace::Param(arg.0 as usize)));
        let (mut work, users): (Vec<Inst>, _) =
            (order.iter().copied().filter(is_source).chain(arguments).collect(), Users::new(function));
        let mut suspects = BitSet::default();
        while let Some(inst) = work.pop() {
            let is_always_clean = matches!(function.opcode(inst), Opcode::Freeze | Opcode::Alloca)
                || function.opcode(inst).has_callee() && self.checks_result_of(inst);
            if !is_always_clean && !suspects.contains(inst) {
                suspects.insert(inst);
                work.extend(users.of(inst));
            }
        }
        self.suspects = suspects;
    }

    fn constant_shadow(&mut self, constant: Value) -> Value {
        let (module, ty) = (self.b.module, self.shadow_type(constant));
        match module.constant_kind(constant) {
            _ if !self.is_checked || !has_undefined_part(module, constant) => module.zero(ty),
            Some(ConstantKind::Aggregate(parts)) => {
                module.aggregate(ty, &parts.iter().map(|&part| self.constant_shadow(part)).collect::<Vec<_>>())
            }
            _ => shadow::spread(&mut self.b, ty, &|b, leaf| b.module.int(leaf, -1)),
        }
    }

    /// The shadow of `value` at the builder's place.
    fn shadow(&mut self, value: Value) -> Value {
        let Some(inst) = value.as_inst() else { return self.constant_shadow(value) };
        if let Some(comparison) = self.suspect_comparison(value) {
            let comparison = self.comparison(comparison);
            return comparison.shadow(&mut self.b);
        }
        let (here, tree) = (self.b.block(), self.flow.dominators());
        let has_passed = |shadow: &Value| {
            self.found_clean.get(shadow).is_some_and(|blocks| blocks.iter().any(|&block| tree.dominates(block, here)))
        };
        let shadow = self.shadows.get(inst.into()).filter(|shadow| !has_passed(shadow));
        shadow.unwrap_or_else(|| self.b.module.zero(self.shadow_type(value)))
    }

    /// The shadow of a comparison is made where it is needed, since most are only checked, and that takes less.
    fn suspect_comparison(&self, value: Value) -> Option<Inst> {
        self.b
            .function
            .defined_by(value, Opcode::ICmp)
            .filter(|&inst| self.suspects.contains(inst) && self.shadows.get(value).is_none())
    }

    fn origin(&mut self, value: Value) -> Value {
        self.origins.get(value).unwrap_or_else(|| self.b.module.zero(Type::I32))
    }

    /// Gives `inst` its shadow, and the origin of the last of `inputs` that has uninitialized bits.
    fn define(&mut self, inst: Inst, shadow: Value, inputs: &[Value]) {
        self.shadows.set(inst, shadow);
        if !self.is_clean(shadow) {
            self.define_origin(inst, inputs);
        }
    }

    fn define_origin(&mut self, inst: Inst, inputs: &[Value]) {
        if !self.tracks_origins() {
            return;
        }
        let mut found = None;
        for (input, origin) in
            inputs.iter().filter_map(|&input| Some((input, self.origins.get(input)?))).collect::<Vec<_>>()
        {
            found = Some(found.filter(|&earlier| earlier != origin).map_or(origin, |earlier| {
                let shadow = self.shadow(input);
                let is_dirty = is_dirty(&mut self.b, shadow);
                self.b.select(is_dirty, origin, earlier)
            }));
        }
        found.into_iter().for_each(|origin| self.origins.set(inst, origin));
    }

    /// Reports `value` if any of its bits is uninitialized.
    fn check(&mut self, value: Value) {
        if let Some(inst) = self.suspect_comparison(value) {
            let comparison = self.comparison(inst);
            let either = union(&mut self.b, comparison.shadows[0], comparison.shadows[1]);
            self.report_if(either, value, Some(comparison));
        } else {
            let shadow = self.shadow(value);
            self.check_shadow(shadow, value);
        }
    }

    fn check_shadow(&mut self, shadow: Value, value: Value) {
        self.report_if(shadow, value, None);
        if !self.tool.settings.recovers {
            self.note_clean(shadow, MAX_PARTS_DEPTH);
        }
    }

    /// With a comparison, only if the bits that are set in `shadow` also leave its answer open.
    fn report_if(&mut self, shadow: Value, value: Value, comparison: Option<operations::Comparison>) {
        if self.is_clean(shadow) {
            return;
        }
        let (origin, recovers) = (self.tracks_origins().then(|| self.origin(value)), self.tool.settings.recovers);
        let is_doubtful = is_dirty(&mut self.b, shadow);
        self.branches.rarely(&mut self.b, is_doubtful, move |b, next| {
            if let Some(comparison) = comparison {
                let exact = comparison.shadow(b);
                let is_undecided = is_dirty(b, exact);
                leave_unless(b, is_undecided, next);
            }
            let (with, ending) =
                (if origin.is_some() { "_with_origin" } else { "" }, if recovers { "" } else { "_noreturn" });
            runtime::report(b, &format!("__msan_warning{with}{ending}"), origin.as_slice());
            stop_or_go_on(b, recovers, next);
        });
    }

    fn note_clean(&mut self, shadow: Value, depth: u32) {
        let Some(inst) = shadow.as_inst() else { return };
        let blocks = self.found_clean.entry(shadow).or_default();
        if blocks.len() == MAX_CHECKS_KEPT {
            blocks.remove(0);
        }
        blocks.push(self.b.block());
        if depth > 0 && matches!(self.b.function.opcode(inst), Opcode::Or | Opcode::ZExt | Opcode::SExt) {
            let parts: SmallVec<[Value; 2]> = self.b.function.operands(inst).collect();
            parts.into_iter().for_each(|part| self.note_clean(part, depth - 1));
        }
    }

    fn visit(&mut self, inst: Inst) {
        use Opcode::*;
        let op = self.b.function.op(inst);
        self.b.move_before(inst);
        match op.opcode {
            _ if is_exempt(&self.b, inst) => {}
            Phi if self.suspects.contains(inst) => self.phi(inst),
            Phi | Br | Unreachable | Fence | Freeze | LandingPad | Resume | VaArg => {}
            CleanupRet | CatchRet | CatchSwitch | CatchPad | CleanupPad => {}
            CondBr | Switch | IndirectBr => self.check(self.b.function.operand(inst, 0)),
            Ret => self.leave_function(inst),
            Alloca => self.slot(inst),
            Load | Store | AtomicRmw | CmpXchg => self.access(inst),
            Call | Invoke | CallBr => self.call(inst),
            Intrinsic if self.memory_intrinsic(inst) => {}
            _ if self.suspects.contains(inst) && !op.ty.is_void() => self.operation(inst),
            _ => {}
        }
        if op.opcode.is_terminator() || op.opcode == Call {
            self.shadow_pointers.clear();
        }
    }

    fn phi(&mut self, phi: Inst) {
        let (ty, block) = (self.shadow_type(phi.into()), self.b.block());
        let is_clean_on_arrival = |this: &mut Self, (value, from): (Value, Block)| {
            this.b.move_before(this.b.function.terminator(from));
            this.flow.cfg.position(from) < this.flow.cfg.position(block)
                && this.suspect_comparison(value).is_none()
                && {
                    let shadow = this.shadow(value);
                    this.is_clean(shadow)
                }
        };
        let pairs: SmallVec<[_; 4]> = self.b.function.pairs(phi).collect();
        if pairs.into_iter().all(|pair| is_clean_on_arrival(self, pair)) {
            return;
        }
        self.shadows.add_phi(self.b.function, phi, ty);
        if self.tracks_origins() {
            self.origins.add_phi(self.b.function, phi, Type::I32);
        }
    }
}
