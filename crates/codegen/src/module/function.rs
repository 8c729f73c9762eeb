//! What surrounds a function's instructions.

use super::exceptions::{RELATIVE, RELATIVE_INDIRECT, Slot};
use super::sections::Contents;
use super::{ExceptionTable, ModuleEmitter, Pad};
use crate::debug::{Anchor, Described, FunctionDebug, Spot, ValuePlaces, Variables};
use terrace_ir::{Block, Function, GlobalId, Inst, Loc, Md, MdKind};
use terrace_mc::{self as mc, Attribute, Cfi, Label, LineFlags, Piece, SectionId, Stream, Symbol};
use terrace_support::Result;

/// A function that is being emitted. Its unwind entry is open, and its stream is in its section.
pub struct FunctionEmitter<'a> {
    pub stream: Stream<'a>,
    emitter: &'a ModuleEmitter<'a>,
    id: GlobalId,
    symbol: Symbol,
    section: SectionId,
    /// Where each run of code with one landing pad starts. The first is the start of the function.
    regions: Vec<(Label, Option<Pad>)>,
    debug: Option<FunctionDebug>,
    /// The `!pcsections` of the function itself, and those of its instructions.
    own_pc_sections: Option<Md>,
    marked: Vec<(Label, Md)>,
}

pub struct FunctionPiece {
    pub(super) piece: Piece,
    pub(super) slots: Vec<Slot>,
    pub(super) debug: Option<Described>,
}

impl ModuleEmitter<'_> {
    /// Starts a function, aligned to at least `alignment` bytes.
    pub fn open_function(&self, function: &Function, alignment: u64) -> Result<FunctionEmitter<'_>> {
        let id = function.id;
        let global = self.module.global(id);
        let info = global.as_function().expect("the global is a function");
        let section = self.section_for(id, Contents::Code)?;
        let mut stream = self.context.stream();
        stream.switch_section(section);
        stream.align(global.align.map_or(1, |align| align.bytes()).max(alignment));
        if let Some(prefix) = info.prefix {
            self.lay_out(prefix)?.emit(&mut stream);
        }
        // `-fsanitize=function` looks for a signature and the hash of the type just before a callee.
        if let Some(words) = self.module.attachment(function.own_attachments, MdKind::FUNC_SANITIZE) {
            let words = self.module.md_operands(words).iter().filter_map(|&word| self.module.md_constant(word));
            words.into_iter().try_for_each(|word| self.lay_out(word).map(|data| data.emit(&mut stream)))?;
        }
        let symbol = self.define(&mut stream, id, Attribute::Function);
        let regions = vec![(stream.here(), None)];
        stream.start_frame();
        let debug = FunctionDebug::start(self, &mut stream, function, regions[0].0);
        if let Some(prologue) = info.prologue {
            self.lay_out(prologue)?.emit(&mut stream);
        }
        let own_pc_sections = self.module.attachment(function.own_attachments, MdKind::PCSECTIONS);
        Ok(FunctionEmitter {
            stream,
            emitter: self,
            id,
            symbol,
            section,
            regions,
            debug,
            own_pc_sections,
            marked: Vec::new(),
        })
    }
}

impl FunctionEmitter<'_> {
    /// Says where the next instructions come from. Without a location they count as part of those before.
    /// A row that starts a new line is marked as a statement, so `flags` need only mark the prologue and epilogue.
    #[inline]
    pub fn locate(&mut self, function: &Function, loc: Loc, flags: LineFlags) {
        if let Some(debug) = &mut self.debug {
            debug.locate(self.emitter, &mut self.stream, function, loc, flags);
        }
    }

    /// The function's variables, if it has debug information. `anchors` are the selection's.
    pub fn read_variables(
        &mut self,
        function: &Function,
        anchors: &[Anchor],
        places: &mut impl ValuePlaces,
    ) -> Variables {
        let read = |debug: &mut FunctionDebug| debug.read_variables(self.emitter.module, function, anchors, places);
        self.debug.as_mut().map(read).unwrap_or_default()
    }

    /// For code that is all emitted, and in which no variable moves. `spot_of` knows the values that stay in one place.
    pub fn read_declared_variables(
        &mut self,
        function: &Function,
        blocks: &[Block],
        spot_of: impl Fn(Inst) -> Option<Spot>,
    ) -> Variables {
        let read =
            |debug: &mut FunctionDebug| debug.read_declared_variables(self.emitter.module, function, blocks, spot_of);
        self.debug.as_mut().map(read).unwrap_or_default()
    }

    /// Says that the code has come to one of the moments by which [`terrace_machine::Stay`] counts.
    #[inline]
    pub fn reach(&mut self, moment: u32) {
        if let Some(debug) = &mut self.debug {
            debug.reach(&mut self.stream, moment);
        }
    }

    /// Lists the next instruction in the sections that its `!pcsections` names.
    pub fn mark(&mut self, node: Md) {
        self.marked.push((self.stream.here(), node));
    }

    /// Must come before every call, with the pad of an `invoke`. The pad holds until the next one.
    #[inline]
    pub fn before_call(&mut self, pad: Option<Pad>) {
        if self.regions.last().is_some_and(|region| region.1 != pad) {
            self.regions.push((self.stream.here(), pad));
        }
    }

    /// Emits a table of the 32-bit distance from `table` to each target, in read-only data.
    pub fn jump_table(&mut self, table: Label, targets: impl IntoIterator<Item = Label>) -> Result<()> {
        self.stream.switch_section(self.emitter.side_section(".rodata", self.id)?);
        self.stream.align(4);
        self.stream.bind(table);
        targets.into_iter().for_each(|target| self.stream.value(mc::Value::difference(target, table), 4));
        self.stream.switch_section(self.section);
        Ok(())
    }

    /// Ends the function, after its last instruction.
    pub fn close(self, exceptions: &ExceptionTable, variables: &Variables) -> Result<FunctionPiece> {
        let Self { mut stream, emitter, id, symbol, section, regions, mut debug, own_pc_sections, marked } = self;
        stream.switch_section(section);
        let end = stream.here();
        debug.iter_mut().for_each(|debug| debug.end_code(&mut stream));
        stream.set_size(symbol, mc::Value::difference(end, regions[0].0));
        let mut slots = Vec::new();
        let personality = emitter.module.global(id).as_function().and_then(|function| function.personality);
        let table = personality.filter(|_| regions.len() > 1).map(|personality| (personality, stream.new_label()));
        if let Some((personality, table)) = table {
            slots.push(Slot::Personality(emitter.named_global(personality, "a personality")?));
            stream.cfi(Cfi::Personality(RELATIVE_INDIRECT, emitter.slot_symbol(slots[0])));
            stream.cfi(Cfi::Lsda(RELATIVE, table.into()));
        }
        stream.end_frame();
        if let Some((_, table)) = table {
            stream.switch_section(emitter.side_section(".gcc_except_table", id)?);
            stream.bind(table);
            emitter.emit_exception_table(&mut stream, exceptions, &regions, end, &mut slots)?;
        }
        let own = own_pc_sections.map(|node| (node, regions[0].0, Some(end)));
        for (node, start, end) in own.into_iter().chain(marked.into_iter().map(|(place, node)| (node, place, None))) {
            emitter.emit_pc_entry(&mut stream, id, node, start, end)?;
        }
        let range = || [".start", ".end"].map(|suffix| emitter.derived_symbol(".Ldebug.", id, suffix));
        let debug = debug.map(|debug| debug.describe(emitter, &mut stream, variables, range()));
        Ok(FunctionPiece { piece: stream.finish()?, slots, debug })
    }
}
