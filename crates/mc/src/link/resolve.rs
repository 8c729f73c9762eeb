//! Gives aliases and sizes their values, and turns each fixup into bytes or a relocation.

use super::{Address, Definition, Fixup, Image, OutputId, Relocation, RelocationBase, SymbolState};
use crate::value::{Evaluator, Located, Meaning};
use crate::{Attribute, Error, Expr, Modifier, Result, SectionFlags, Symbol, Value};
use terrace_support::HashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Base {
    Section(OutputId),
    /// A symbol that the linker places.
    Symbol(Symbol),
}

impl Image<'_> {
    pub(super) fn resolve(&mut self) -> Result<()> {
        for (symbol, size) in std::mem::take(&mut self.sizes) {
            let size = self.evaluator().value(&size).map_err(|error| self.about(symbol, error))?;
            if size.base.is_some() {
                return Err(self.about(symbol, Error("its size is not a number".into())));
            }
            self.mention(symbol).size = size.offset as u64;
        }
        for index in 0..self.symbol_order.len() {
            let symbol = self.symbol_order[index];
            self.resolve_alias(symbol).map_err(|error| self.about(symbol, error))?;
        }
        let renamed = self.resolve_versions();
        for fixup in std::mem::take(&mut self.fixups) {
            let plus = fixup.value.plus;
            self.apply(fixup, &renamed).map_err(|error| match plus {
                Some(Address::Symbol(symbol)) => self.about(symbol, error),
                _ => error,
            })?;
        }
        Ok(())
    }

    fn about(&self, symbol: Symbol, error: Error) -> Error {
        Error(format!("symbol `{}`: {error}", self.context.display(symbol)))
    }

    fn state(&self, symbol: Symbol) -> SymbolState {
        self.symbols.get_or_default(symbol)
    }

    fn evaluator(&self) -> Evaluator<impl Fn(Address) -> Result<Meaning<Address, Base>>> {
        let at = |base, offset| Meaning::Located(Located { base, offset });
        Evaluator::new(move |address| {
            Ok(match address {
                Address::At(section, offset) => at(Some(Base::Section(section)), offset as i64),
                Address::Expr(index) => Meaning::Expr(self.exprs[index as usize]),
                Address::Symbol(symbol) => match self.state(symbol).definition {
                    Definition::At(section, offset) => at(Some(Base::Section(section)), offset as i64),
                    Definition::Absolute(number) => at(None, number),
                    Definition::Expr(index) => Meaning::Expr(self.exprs[index as usize]),
                    Definition::Undefined | Definition::Common { .. } => at(Some(Base::Symbol(symbol)), 0),
                },
            })
        })
    }

    fn resolve_alias(&mut self, symbol: Symbol) -> Result<()> {
        let Definition::Expr(index) = self.symbols[symbol].definition else { return Ok(()) };
        let located = self.evaluator().name(Address::Expr(index))?;
        self.symbols[symbol].definition = match located.base {
            None => Definition::Absolute(located.offset),
            Some(Base::Section(section)) => Definition::At(section, located.offset as u64),
            Some(Base::Symbol(_)) => return Ok(()),
        };
        if let Expr::Value(Value { plus: Some(Address::Symbol(original)), minus: None, .. }) =
            self.exprs[index as usize]
        {
            let original = self.state(original);
            let alias = &mut self.symbols[symbol];
            alias.kind = alias.kind.or(original.kind);
            if alias.size == 0 {
                alias.size = original.size;
            }
        }
        Ok(())
    }

    /// A defined symbol gains its versioned name. References to an undefined one use that name instead.
    fn resolve_versions(&mut self) -> HashMap<Symbol, Symbol> {
        let mut renamed = HashMap::default();
        for (symbol, mut versioned) in std::mem::take(&mut self.versions) {
            let state = self.state(symbol);
            let undefined = state.definition == Definition::Undefined;
            let name = self.context.name(versioned);
            if let Some(at) = name.windows(3).position(|window| window == b"@@@") {
                versioned = self.context.symbol([&name[..at], &name[at + 1 + usize::from(undefined)..]].concat());
            }
            *self.mention(versioned) = SymbolState { listed: true, ..state };
            if undefined {
                self.mention(symbol).needed = false;
                renamed.insert(symbol, versioned);
            }
        }
        renamed
    }

    /// The symbol that a relocation must name, where its section and offset would not mean the same.
    fn symbol_to_keep(&self, value: &Value<Address>, difference_is_known: bool) -> Option<Symbol> {
        let Some(Address::Symbol(symbol)) = value.plus else { return None };
        let state = self.state(symbol);
        let Definition::At(section, _) = state.definition else { return None };
        let keep = !matches!(value.modifier, Modifier::None | Modifier::Plt)
            || state.kind == Some(Attribute::IndirectFunction)
            || !difference_is_known
                && (!state.is_local() || self.sections[section].flags.contains(SectionFlags::MERGE));
        keep.then_some(symbol)
    }

    fn apply(&mut self, fixup: Fixup, renamed: &HashMap<Symbol, Symbol>) -> Result<()> {
        let Fixup { section, offset, mut field, value } = fixup;
        let locate = |address: Option<Address>| match address {
            Some(address) => self.evaluator().name(address),
            None => Ok(Located { base: None, offset: 0 }),
        };
        let (mut plus, minus) = (locate(value.plus)?, locate(value.minus)?);
        let mut addend = value.addend.wrapping_sub(minus.offset);
        let cancels = minus.base.is_some() && minus.base == plus.base;
        let kept = self.symbol_to_keep(&value, cancels);
        if cancels && kept.is_none() {
            plus.base = None;
        } else if minus.base == Some(Base::Section(section)) && !field.pc_relative {
            field.pc_relative = true;
            addend = addend.wrapping_add(offset as i64);
        } else if minus.base.is_some() {
            return Err(Error("cannot subtract an address that is undefined or lies in another section".into()));
        }

        if kept.is_none() && matches!(value.modifier, Modifier::None | Modifier::Plt) {
            let origin = field.pc_relative.then_some(Base::Section(section));
            if plus.base == origin {
                let number = plus.offset.wrapping_add(addend).wrapping_sub(origin.map_or(0, |_| offset as i64));
                return field.fill(self.context.machine, self.field_bytes(section, offset)?, number);
            }
        }
        self.field_bytes(section, offset)?;

        let (base, from_base) = match (kept, plus.base) {
            (Some(symbol), _) => (RelocationBase::Symbol(symbol), 0),
            (None, Some(Base::Symbol(symbol))) => {
                if self.context.is_private(symbol) {
                    return Err(Error("a private label is used but never defined".into()));
                }
                (RelocationBase::Symbol(renamed.get(&symbol).copied().unwrap_or(symbol)), plus.offset)
            }
            (None, Some(Base::Section(target))) => {
                // The linker moves the entries of a mergeable section apart, and finds the entry by the symbol.
                let mergeable = self.sections[target].flags.contains(SectionFlags::MERGE) && addend != 0;
                if mergeable || !matches!(value.modifier, Modifier::None | Modifier::Plt) {
                    self.unnamed_symbols.push((target, plus.offset as u64));
                    (RelocationBase::Unnamed(self.unnamed_symbols.len() as u32 - 1), 0)
                } else {
                    self.sections[target].needs_symbol = true;
                    (RelocationBase::Section(target), plus.offset)
                }
            }
            (None, None) => (RelocationBase::None, plus.offset),
        };
        if let RelocationBase::Symbol(symbol) = base {
            let state = self.mention(symbol);
            state.needed = true;
            if value.modifier.is_thread_local() {
                state.kind = Some(Attribute::ThreadLocal);
            }
        }
        let kind = (self.context.machine.relocation)(field, value.modifier).ok_or_else(|| {
            let modifier = value.modifier.name().map(|name| format!(" with `@{name}`")).unwrap_or_default();
            let relative = if field.pc_relative { "relative" } else { "absolute" };
            Error(format!("no relocation fills a {}-byte {relative} field{modifier}", field.size))
        })?;
        self.sections[section].relocations.push(Relocation {
            offset,
            kind,
            base,
            addend: addend.wrapping_add(from_base),
        });
        Ok(())
    }

    pub(super) fn field_bytes(&mut self, section: OutputId, offset: u64) -> Result<&mut [u8]> {
        let section = &mut self.sections[section];
        if offset >= section.bytes.len() as u64 {
            return Err(Error(format!("section `{}` can hold only zeros", section.description.name.escape_ascii())));
        }
        Ok(&mut section.bytes[offset as usize..])
    }
}
