//! The entries that describe one function's code.

use super::location_lists::{LocationWriter, Whereabouts, start_list};
use super::scopes::{ScopeId, Scopes};
use super::types::ARTIFICIAL;
use super::variables::{VariableId, Variables};
use super::{Files, kind_of, section, without_zeros};
use crate::module::ModuleEmitter;
use gimli::constants::*;
use terrace_ir::{DiKind, Function, Location, Md, MdKind};
use terrace_mc::{Label, Line, LineFlags, SectionId, Stream, Symbol, Value};
use terrace_support::graph::Lists;
use terrace_support::{HashSet, SmallVec};

pub(super) type Attributes = &'static [(DwAt, DwForm)];

const ORIGIN: Attributes = &[(DW_AT_abstract_origin, DW_FORM_ref4)];
const CALL: Attributes =
    &[(DW_AT_call_file, DW_FORM_data4), (DW_AT_call_line, DW_FORM_udata), (DW_AT_call_column, DW_FORM_udata)];
const ONE_RANGE: Attributes = &[(DW_AT_low_pc, DW_FORM_addr), (DW_AT_high_pc, DW_FORM_data4)];
const RANGES: Attributes = &[(DW_AT_ranges, DW_FORM_sec_offset)];
const NAMED: Attributes = &[(DW_AT_name, DW_FORM_string), (DW_AT_type, DW_FORM_ref4)];
/// What a variable has besides its name and type: one that the source declares, an inlined copy, an artificial one.
const DETAILS: [Attributes; 3] = [
    &[(DW_AT_decl_file, DW_FORM_data4), (DW_AT_decl_line, DW_FORM_udata)],
    &[],
    &[(DW_AT_artificial, DW_FORM_flag_present)],
];
const LOCATIONS: [Attributes; 3] = [&[], &[(DW_AT_location, DW_FORM_exprloc)], &[(DW_AT_location, DW_FORM_sec_offset)]];

/// The codes of [`abbreviations`]. Each of the scopes has the next code if its code is scattered.
const FUNCTION: u8 = 1;
const INLINED_CALL: u8 = 2;
const BLOCK: u8 = 4;
const MORE_PARAMETERS: u8 = 6;
const FIRST_VARIABLE: u8 = 7;

/// The shapes of a function's entries, in the order of their codes from 1.
pub(super) fn abbreviations() -> impl Iterator<Item = (DwTag, DwChildren, [Attributes; 3])> {
    let scopes = [
        (DW_TAG_subprogram, DW_CHILDREN_yes, [ORIGIN, ONE_RANGE, &[(DW_AT_frame_base, DW_FORM_exprloc)]]),
        (DW_TAG_inlined_subroutine, DW_CHILDREN_yes, [ORIGIN, CALL, ONE_RANGE]),
        (DW_TAG_inlined_subroutine, DW_CHILDREN_yes, [ORIGIN, CALL, RANGES]),
        (DW_TAG_lexical_block, DW_CHILDREN_yes, [ONE_RANGE, &[], &[]]),
        (DW_TAG_lexical_block, DW_CHILDREN_yes, [RANGES, &[], &[]]),
        (DW_TAG_unspecified_parameters, DW_CHILDREN_no, [&[]; 3]),
    ];
    let variable = |code: usize| {
        (
            [DW_TAG_variable, DW_TAG_formal_parameter][code / 9],
            DW_CHILDREN_no,
            [NAMED, DETAILS[code / 3 % 3], LOCATIONS[code % 3]],
        )
    };
    scopes.into_iter().chain((0..18).map(variable))
}

/// What is gathered about a function while its code is emitted.
pub struct FunctionDebug {
    pub(super) scopes: Scopes,
    pub(super) files: Files,
    pub(super) current: ScopeId,
    pub(super) last: Location,
    pub(super) last_row: Line,
    /// Flags that wait for an instruction with a location.
    pub(super) pending: LineFlags,
    /// The newest label, and how far the stream had come then.
    pub(super) latest: (u32, Label),
    pub(super) moments: Vec<Label>,
}

/// What the unit needs to know of a function that has written its entries.
pub struct Described {
    pub(super) range: [Symbol; 2],
    /// The types and subprograms that it has left holes for.
    pub(super) wanted: Vec<Md>,
    pub(super) inlined: Vec<Md>,
}

impl FunctionDebug {
    /// Emits the function's first row, if it has debug information. `start` is at the current position.
    pub fn start(emitter: &ModuleEmitter, stream: &mut Stream, function: &Function, start: Label) -> Option<Self> {
        let (module, mut files) = (emitter.module(), Files::default());
        let subprogram = emitter.units().and(module.attachment(function.own_attachments, MdKind::DBG))?;
        let line = ["scopeLine", "line"]
            .iter()
            .map(|field| module.debug_number(subprogram, field) as u32)
            .find(|&line| line != 0);
        let row = Line {
            file: files.of(emitter, subprogram),
            line: line.unwrap_or(0),
            column: 0,
            flags: LineFlags::STATEMENT,
        };
        stream.line(row);
        Some(Self {
            scopes: Scopes::new(subprogram),
            files,
            current: Scopes::ROOT,
            last: Location::default(),
            last_row: row,
            pending: LineFlags::empty(),
            latest: (stream.progress(), start),
            moments: vec![start],
        })
    }

    /// Comes just after the function's last instruction.
    pub fn end_code(&mut self, stream: &mut Stream) {
        let end = self.here(stream);
        self.moments.push(end);
        self.scopes.go(self.current, Scopes::ROOT, end);
        self.scopes.all[Scopes::ROOT].ranges.push((self.moments[0], end));
    }

    /// Writes the entries. `range` is to name the start and the end of the code.
    pub fn describe(
        self,
        emitter: &ModuleEmitter,
        stream: &mut Stream,
        variables: &Variables,
        range: [Symbol; 2],
    ) -> Described {
        let Self { scopes, files, moments, .. } = self;
        let (start, end) = (moments[0], moments[moments.len() - 1]);
        range.into_iter().zip([start, end]).for_each(|(symbol, label)| stream.alias(symbol, Value::of(label)));
        let [info, ranges, lists] = [".debug_info", ".debug_ranges", ".debug_loc"].map(|name| section(stream, name));
        stream.switch_section(info);
        let mut writer = Writer {
            emitter,
            stream,
            files,
            start,
            ranges,
            locations: LocationWriter::new(variables, &moments, lists),
            described: Described { range, wanted: Vec::new(), inlined: Vec::new() },
            wanted: HashSet::default(),
        };
        writer.stream.bytes(&[FUNCTION]);
        writer.reference(scopes.all[Scopes::ROOT].node);
        writer.ranges(&scopes.all[Scopes::ROOT].ranges);
        writer.stream.bytes(&[1, DW_OP_call_frame_cfa.0]);
        writer.contents(&scopes, variables);
        writer.described
    }
}

struct Writer<'a, 'c> {
    emitter: &'a ModuleEmitter<'a>,
    stream: &'a mut Stream<'c>,
    files: Files,
    start: Label,
    ranges: SectionId,
    locations: LocationWriter<'a>,
    described: Described,
    wanted: HashSet<Md>,
}

impl Writer<'_, '_> {
    fn reference(&mut self, node: Md) {
        self.described.wanted.extend(self.wanted.insert(node).then_some(node));
        self.stream.late_number(node.0);
    }

    fn number(&mut self, number: impl Into<u64>) {
        self.stream.uleb128(Value::constant(number.into() as i64));
    }

    fn ranges(&mut self, ranges: &[(Label, Label)]) {
        if let [(start, end)] = *ranges {
            self.stream.value(Value::of(start), 8);
            return self.stream.value(Value::difference(end, start), 4);
        }
        let info = self.stream.section();
        self.stream.switch_section(self.ranges);
        let list = start_list(self.stream, self.start);
        for label in ranges.iter().flat_map(|&(start, end)| [start, end]) {
            self.stream.value(Value::difference(label, self.start), 8);
        }
        self.stream.bytes(&[0; 16]);
        self.stream.switch_section(info);
        self.stream.value(Value::of(list), 4);
    }

    /// All that is inside the function's entry, and its end.
    fn contents(&mut self, scopes: &Scopes, variables: &Variables) {
        let module = self.emitter.module();
        let has_code = |scope: ScopeId| !scopes.all[scope].ranges.is_empty();
        let inner =
            scopes.all.iter().skip(1).filter(|entry| has_code(entry.0)).map(|(scope, data)| (data.parent.0, scope));
        let children = Lists::group(scopes.all.len(), &inner.collect::<Vec<_>>());
        let mut members: Vec<_> =
            variables.all.iter().map(|(id, variable)| (variable.scope.0, (variable.node, id))).collect();
        // A variable that no record mentions any more still hides any other of its name.
        for (_, scope) in
            scopes.all.iter().filter(|(id, scope)| has_code(*id) && (scope.is_call || *id == Scopes::ROOT))
        {
            for &node in module.md_operands(module.debug_reference(scope.node, "retainedNodes")) {
                if kind_of(module, node) == Some(DiKind::LocalVariable)
                    && !variables.known.contains_key(&(node, scope.inlined_at))
                {
                    let home = scopes.find(module, module.debug_reference(node, "scope"), scope.inlined_at);
                    members.extend(home.map(|home| (home.0, (node, VariableId::NONE))));
                }
            }
        }
        let members = Lists::group(scopes.all.len(), &members);

        // `None` ends an entry's children.
        let mut pending = vec![Some(Scopes::ROOT)];
        while let Some(next) = pending.pop() {
            let Some(id) = next else {
                self.stream.bytes(&[0]);
                continue;
            };
            let (scope, own) = (&scopes.all[id], members.of(id.0 as usize));
            let is_scattered = u8::from(scope.ranges.len() > 1);
            if let Some(call) = module.md_location(scope.inlined_at).filter(|_| scope.is_call) {
                self.stream.bytes(&[INLINED_CALL + is_scattered]);
                self.reference(scope.node);
                self.described.inlined.push(scope.node);
                self.stream.file_number(self.files.of(self.emitter, call.scope));
                self.number(call.line);
                self.number(call.column);
                self.ranges(&scope.ranges);
            } else if id != Scopes::ROOT && !own.is_empty() {
                self.stream.bytes(&[BLOCK + is_scattered]);
                self.ranges(&scope.ranges);
            }
            pending.extend((scope.is_call || id == Scopes::ROOT || !own.is_empty()).then_some(None));
            // Parameters come first, and in their order.
            let position = |node| module.debug_number(node, "arg").wrapping_sub(1);
            let mut own: SmallVec<[_; 8]> = own.iter().map(|&(node, id)| (position(node), node, id)).collect();
            own.sort_by_key(|member| member.0);
            for (position, node, id) in own {
                let location = variables.all.get(id).map_or(Whereabouts::Unknown, |variable| {
                    self.locations.write(self.stream, variable, &scope.ranges)
                });
                self.variable(node, position != u64::MAX, scope.inlined_at != Md::NONE, location);
            }
            if id == Scopes::ROOT
                && let [_, .., Md::NONE] =
                    module.md_operands(module.debug_reference(module.debug_reference(scope.node, "type"), "types"))
            {
                self.stream.bytes(&[MORE_PARAMETERS]);
            }
            pending.extend(children.of(id.0 as usize).iter().rev().copied().map(Some));
        }
    }

    fn variable(&mut self, node: Md, is_parameter: bool, is_inlined: bool, location: Whereabouts) {
        let module = self.emitter.module();
        let details = if module.debug_number(node, "flags") & ARTIFICIAL != 0 { 2 } else { u8::from(is_inlined) };
        let form = match location {
            Whereabouts::Unknown => 0,
            Whereabouts::Fixed => 1,
            Whereabouts::List(_) => 2,
        };
        self.stream.bytes(&[FIRST_VARIABLE + 9 * u8::from(is_parameter) + 3 * details + form]);
        self.stream.bytes(without_zeros(module.debug_text(node, "name")));
        self.stream.bytes(&[0]);
        self.reference(module.debug_reference(node, "type"));
        if details == 0 {
            self.stream.file_number(self.files.of(self.emitter, node));
            self.number(module.debug_number(node, "line"));
        }
        match location {
            Whereabouts::Unknown => {}
            Whereabouts::Fixed => {
                self.number(self.locations.expression.bytes.len() as u64);
                self.locations.expression.write(self.stream);
            }
            Whereabouts::List(list) => self.stream.value(Value::of(list), 4),
        }
    }
}
