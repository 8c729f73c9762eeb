//! Phis that merge nothing, repeat another, or hold constants that an operation on them could fold.

use super::Rewriter;
use super::numbering::Key;
use terrace_ir::*;
use terrace_support::SmallVec;

/// Work that is quadratic in a phi's edges, or that makes a new phi, is done only up to this many.
const MAX_EDGES: usize = 32;
const MAX_FIELDS: usize = 4;

/// Removes the entries for blocks that have been deleted.
pub fn drop_lost_edges(function: &mut Function, phi: Inst) {
    let mut is_kept =
        function.pairs(phi).map(|(_, from)| function.has_block(from)).collect::<SmallVec<[bool; 16]>>().into_iter();
    function.retain_pairs(phi, |_, _| is_kept.next() == Some(true));
}

impl Rewriter<'_> {
    pub(super) fn visit_phi(&mut self, phi: Inst) -> Option<Value> {
        let (module, function) = (self.module, &mut *self.function);
        if self.knowledge.has_lost_blocks {
            drop_lost_edges(function, phi);
        }
        let (mut only, mut is_trivial, mut has_undefined) = (None, true, false);
        for (value, _) in function.pairs(phi).filter(|&(value, _)| value != phi.into()) {
            if module.is_undef_or_poison(value) {
                has_undefined = true;
            } else if *only.get_or_insert(value) != value {
                is_trivial = false;
                break;
            }
        }
        let block = function.block_of(phi);
        let is_above = |value: Value| {
            value
                .as_inst()
                .is_none_or(|inst| function.block_of(inst) != block && self.flow.is_available(function, value, phi))
        };
        match only {
            None => return Some(module.undef(function.ty(phi))),
            // Without another value, the one that there is comes along every path, so it dominates.
            Some(value) if is_trivial && (is_above(value) || !has_undefined && !self.flow.starts_cycle(block)) => {
                return Some(value);
            }
            _ => {}
        }
        self.learn(phi).or_else(|| self.repeated_phi(phi)).or_else(|| self.split_fields(phi))
    }

    /// A phi of small structs that are put together on the way becomes a phi for each field.
    fn split_fields(&mut self, phi: Inst) -> Option<Value> {
        let (module, function, ty) =
            (self.module, &*self.function, Some(self.function.ty(phi)).filter(|ty| ty.is_struct())?);
        let (fields, block) = (&module.struct_type(ty).fields, function.block_of(phi));
        let is_built = |value: Value| {
            value.is_constant() && !module.is_undef_or_poison(value)
                || function.defined_by(value, Opcode::InsertValue).is_some()
        };
        let has_room = |(value, from): (Value, Block)| {
            value != function.terminator(from).into() && !function.opcode(function.terminator(from)).is_pad()
        };
        let is_worthwhile = fields.len() <= MAX_FIELDS
            && function.pairs(phi).any(|(value, _)| is_built(value))
            && function.pairs(phi).all(has_room);
        (is_worthwhile && self.fuel > 0 && function.opcode(function.first_non_phi(block)?) != Opcode::CatchSwitch)
            .then_some(())?;
        let (sources, start): (SmallVec<[_; 4]>, _) = (function.pairs(phi).collect(), function.body_start(block));
        let mut whole = module.poison(ty);
        for (index, &field) in (0..).zip(fields) {
            let mut incoming = sources.clone();
            let mut taken = terrace_support::HashMap::default();
            for (value, from) in &mut incoming {
                let known = self.inserted_field(*value, &[module.int(Type::I32, index.into())], field);
                let end = self.function.terminator(*from);
                *value = *taken.entry(*from).or_insert_with(|| {
                    known.unwrap_or_else(|| Builder::before(module, self.function, end).extract_value(*value, index))
                });
            }
            let mut builder = self.builder();
            let merged = builder.phi(field, &incoming);
            builder.position = start;
            whole = builder.insert_value(whole, merged.into(), index);
        }
        Some(whole)
    }

    fn repeated_phi(&mut self, phi: Inst) -> Option<Value> {
        let function = &*self.function;
        if function.pairs(phi).len() > MAX_EDGES {
            return None;
        }
        // Constants' bits depend on thread timing, and a collision would then change the result, so the key holds
        // the values themselves, from the first four blocks.
        let mut pairs: SmallVec<[(Value, Block); 4]> = function.pairs(phi).collect();
        pairs.sort_unstable_by_key(|pair| pair.1);
        let mut operands = [function.block_of(phi).into(); 5];
        operands[1..].iter_mut().zip(&pairs).for_each(|(slot, pair)| *slot = pair.0);
        let earlier = self.earlier_with_key(Key::new(function.op(phi), operands), phi)?;
        pairs.iter().all(|&(value, from)| self.function.incoming(earlier, from) == Some(value)).then(|| {
            self.merge(earlier, phi);
            earlier.into()
        })
    }

    /// `op(phi(a, b), c)` becomes `phi(op(a, c), op(b, c))` where those fold, and so does a select's.
    #[inline]
    pub(super) fn fold_into_choice(&mut self, inst: Inst) -> Option<Value> {
        let function = &*self.function;
        let choice = function.operands(inst).find(|operand| !operand.is_constant())?.as_inst()?;
        if !matches!(function.opcode(choice), Opcode::Phi | Opcode::Select)
            || function.operands(inst).filter(|operand| !operand.is_constant()).count() > 1
        {
            return None;
        }
        let (op, operands) = (function.op(inst), function.operands(inst).collect::<Operands>());
        let is_extraction = op.opcode == Opcode::ExtractValue;
        if function.use_count(choice) > 1 && !is_extraction
            || op.opcode == Opcode::Select
            || op.ty.is_vector()
            || op.ty.is_aggregate()
            || function.ty(choice).is_vector()
        {
            return None;
        }
        let applied_to = |value: Value| {
            operands.iter().map(|&operand| if operand == choice.into() { value } else { operand }).collect::<Operands>()
        };
        let folded = |cx: &Self, value: Value| match value {
            _ if is_extraction => cx.inserted_field(value, &operands[1..], op.ty),
            _ if value.is_constant() => {
                fold::instruction(cx.module, op, &applied_to(value)).filter(|result| result.is_constant())
            }
            _ => cx.undone_cast(op, &applied_to(value)),
        };
        if function.opcode(choice) == Opcode::Select {
            let [condition, then, otherwise] = function.operand_array(choice);
            let (then, otherwise) = (folded(self, then)?, folded(self, otherwise)?);
            return Some(self.builder().select(condition, then, otherwise));
        }

        let block = function.block_of(choice);
        if function.pairs(choice).len() > MAX_EDGES || self.flow.starts_cycle(block) && !is_extraction {
            return None;
        }
        let sources: SmallVec<[(Value, Block); 4]> =
            function.pairs(choice).filter(|&(_, from)| function.has_block(from)).collect();
        let results: SmallVec<[Option<Value>; 4]> = sources.iter().map(|&(value, _)| folded(self, value)).collect();
        // One edge may need the instruction itself, if it then runs no more often than before.
        let mut unfolded =
            sources.iter().zip(&results).filter(|(_, result)| result.is_none()).map(|(&(_, from), _)| from);
        if let Some(from) = unfolded.next() {
            let may_move = function.block_of(inst) == block
                && !self.flow.starts_cycle(block)
                && function.effects(self.module, inst).is_empty();
            let simplifies = is_extraction || op.opcode == Opcode::ICmp;
            if !may_move
                || !simplifies
                || unfolded.next().is_some()
                || function.opcode(function.terminator(from)) != Opcode::Br
            {
                return None;
            }
        }
        let mut builder = self.builder();
        let mut incoming = sources;
        for ((value, from), result) in incoming.iter_mut().zip(results) {
            builder.position = Position::Before(builder.function.terminator(*from));
            *value = result.unwrap_or_else(|| builder.build(op, &applied_to(*value)));
        }
        builder.position = builder.function.start_of(block);
        Some(builder.phi(op.ty, &incoming).into())
    }

    /// The value that a cast or a test for zero recovers from an extension or another cast.
    fn undone_cast(&self, op: Op, operands: &[Value]) -> Option<Value> {
        let inner = operands[0].as_inst().filter(|&inner| self.function.opcode(inner).is_cast())?;
        let source = Some(self.function.operand(inner, 0)).filter(|&source| self.ty(source) == op.ty)?;
        match (op.opcode, self.function.opcode(inner)) {
            (Opcode::Trunc, Opcode::ZExt | Opcode::SExt) | (Opcode::BitCast, Opcode::BitCast) => Some(source),
            (Opcode::IntToPtr, Opcode::PtrToInt)
                if self.function.ty(inner).width() == self.module.scalar_bits(op.ty) =>
            {
                Some(source)
            }
            (Opcode::ICmp, Opcode::ZExt)
                if op.int_predicate() == IntPredicate::Ne && self.module.is_zero(operands[1]) =>
            {
                Some(source)
            }
            _ => None,
        }
    }
}
