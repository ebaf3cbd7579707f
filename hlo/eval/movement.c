/* Operations that move elements without looking at them, and scatter. */
#include "hlo/eval/internal.h"

static void copy_element(const Array *to, int64_t i, const Array *from, int64_t j)
{
    int64_t size = type_size(to->shape->type);
    memcpy((char *)to->data + i * size, (const char *)from->data + j * size, (size_t)size);
}

/* Far enough out to be past any array, and near enough to add to. */
static int64_t index_value(const Array *indices, int64_t i)
{
    Scalar value = array_get(indices, i);
    if (type_is(indices->shape->type, KIND_UNSIGNED) && value.i < 0)
        return MAX_ELEMENTS;
    return clamp64(value.i, -MAX_ELEMENTS, MAX_ELEMENTS);
}

/* Broadcast, transpose, reverse and the slices are all strided views of their operand. */
static void eval_view(const Operation *op)
{
    const Instr *instr = op->instr;
    Ints from = op->in->shape->dims, to = op->out->shape->dims, own = ints_strides(op->scratch, from);
    int64_t strides[MAX_RANK] = {0}, offset = 0;
    for (int d = 0; d < from.len; d++) {
        switch (instr->op) {
        case OP_BROADCAST: strides[attr_ints(instr, A_DIMENSIONS).at[d]] = own.at[d]; break;
        case OP_TRANSPOSE: strides[d] = own.at[attr_ints(instr, A_DIMENSIONS).at[d]]; break;
        case OP_REVERSE: {
            bool reversed = ints_contain(attr_ints(instr, A_DIMENSIONS), d);
            strides[d] = reversed ? -own.at[d] : own.at[d];
            offset += reversed ? (from.at[d] - 1) * own.at[d] : 0;
            break;
        }
        case OP_SLICE:
            strides[d] = to.at[d] > 1 ? own.at[d] * attr_ints(instr, A_STRIDES).at[d] : 0;
            offset += own.at[d] * attr_ints(instr, A_STARTS).at[d];
            break;
        default:
            strides[d] = own.at[d];
            offset += own.at[d] * clamp64(index_value(&op->in[1 + d], 0), 0, from.at[d] - to.at[d]);
        }
    }
    array_copy_view(op->out->data, op->in->data, (size_t)type_size(op->in->shape->type), to, strides, offset);
}

/* Writes element i of `part` at starts + i * (gaps + 1), if that is inside the result. */
static void place(const Array *out, const Array *part, const int64_t *starts, const int64_t *gaps)
{
    Ints dims = out->shape->dims;
    int64_t index[MAX_RANK] = {0}, at[MAX_RANK];
    for (int64_t i = 0; i < part->shape->count; i++, index_next(index, part->shape->dims)) {
        bool inside = true;
        for (int d = 0; d < dims.len; d++) {
            at[d] = starts[d] + index[d] * (gaps ? gaps[d] + 1 : 1);
            inside &= at[d] >= 0 && at[d] < dims.at[d];
        }
        if (inside)
            copy_element(out, index_offset(at, dims), part, i);
    }
}

static void eval_placement(const Operation *op)
{
    const Instr *instr = op->instr;
    const Shape *shape = op->out->shape;
    int64_t starts[MAX_RANK] = {0};
    if (instr->op == OP_PAD) {
        for (int64_t i = 0; i < shape->count; i++)
            copy_element(op->out, i, &op->in[1], 0);
        place(op->out, op->in, attr_ints(instr, A_LOW).at, attr_ints(instr, A_INTERIOR).at);
    } else if (instr->op == OP_CONCATENATE) {
        int64_t axis = attr_ints(instr, A_DIMENSIONS).at[0];
        for (int i = 0; i < instr->arity; starts[axis] += op->in[i++].shape->dims.at[axis])
            place(op->out, &op->in[i], starts, NULL);
    } else {
        memcpy(op->out->data, op->in->data, (size_t)shape_bytes(shape));
        for (int d = 0; d < shape->dims.len; d++)
            starts[d] =
                clamp64(index_value(&op->in[2 + d], 0), 0, shape->dims.at[d] - op->in[1].shape->dims.at[d]);
        place(op->out, &op->in[1], starts, NULL);
    }
}

/* Where element `index` of the slices lies in the operand. A gather clamps a window into the
 * operand; a scatter skips one that does not fit, and gets -1. */
static int64_t locate(const IndexingDims *dims, const Array *indices, const int64_t *index, bool clamp)
{
    Ints extents = indices->shape->dims;
    int64_t vector[MAX_RANK + 1], at[MAX_RANK];
    memset(at, 0, (size_t)dims->operand_dims.len * sizeof *at);
    for (int i = 0; i < dims->outer.len; i++)
        vector[dims->outer_indices.at[i]] = index[dims->outer.at[i]];
    for (int c = 0; c < dims->start_map.len; c++) {
        int64_t d = dims->start_map.at[c], last = dims->operand_dims.at[d] - dims->sizes.at[d];
        vector[dims->vector_dim] = c;
        int64_t start = index_value(indices, index_offset(vector, extents));
        if (last < 0 || (!clamp && (start < 0 || start > last)))
            return -1;
        at[d] = clamp64(start, 0, last);
    }
    for (int i = 0; i < dims->operand_batching.len; i++)
        at[dims->operand_batching.at[i]] = vector[dims->indices_batching.at[i]];
    for (int i = 0; i < dims->window.len; i++)
        at[dims->window_operand.at[i]] += index[dims->window.at[i]];
    return index_offset(at, dims->operand_dims);
}

static void eval_gather(const Operation *op)
{
    IndexingDims dims = dims_indexing(op->scratch, op->instr);
    int64_t index[MAX_RANK] = {0};
    for (int64_t i = 0; op->in->shape->count && i < op->out->shape->count;
         i++, index_next(index, dims.slices_dims))
        copy_element(op->out, i, op->in, locate(&dims, &op->in[1], index, true));
}

bool eval_scatter(const Operation *op)
{
    int count = op->instr->arity / 2;
    const Array *updates = &op->in[count + 1];
    IndexingDims dims = dims_indexing(op->scratch, op->instr);
    ScalarFunction combine = scalar_function(op, 0);
    Scalar *values = NEW_ARRAY(op->scratch, Scalar, 2 * count);
    for (int k = 0; k < count; k++)
        memcpy(op->out[k].data, op->in[k].data, (size_t)shape_bytes(op->in[k].shape));
    /* One index vector after another, so that of two writes to one place the later vector's stays. */
    Ints order = ints_concat(op->scratch, dims.outer, dims.window),
         extents = ints_pick(op->scratch, dims.slices_dims, order);
    int64_t counter[MAX_RANK] = {0}, index[MAX_RANK] = {0};
    for (int64_t i = 0; i < updates->shape->count; i++, index_next(counter, extents)) {
        for (int d = 0; d < order.len; d++)
            index[order.at[d]] = counter[d];
        int64_t at = locate(&dims, &op->in[count], index, false);
        if (at < 0)
            continue;
        for (int k = 0; k < count; k++) {
            values[k] = array_get(&op->out[k], at);
            values[count + k] = array_get(&updates[k], index_offset(index, dims.slices_dims));
        }
        scalar_call(&combine, values, values);
        for (int k = 0; k < count; k++)
            array_set(&op->out[k], at, values[k]);
    }
    return !combine.failed;
}

static void eval_iota(const Operation *op)
{
    const Shape *shape = op->out->shape;
    int64_t axis = attr_int(op->instr, A_IOTA_DIMENSION),
            stride = ints_strides(op->scratch, shape->dims).at[axis];
    for (int64_t i = 0; i < shape->count; i++)
        array_set(op->out, i,
                  scalar_convert(shape->type, TYPE_S64, (Scalar){.i = i / stride % shape->dims.at[axis]}));
}

/* Elements narrower than a byte have one each in memory, but are packed for a bitcast. */
static void eval_bitcast_convert(const Operation *op)
{
    int from = (int)min64(type_info[op->in->shape->type].bits, 8),
        to = (int)min64(type_info[op->out->shape->type].bits, 8);
    const uint8_t *in = op->in->data;
    uint8_t *out = op->out->data;
    if (from == to)
        memcpy(out, in, (size_t)shape_bytes(op->out->shape));
    else
        for (int64_t bit = 0; bit < shape_bytes(op->out->shape) * to; bit++)
            out[bit / to] |= (uint8_t)((in[bit / from] >> bit % from & 1) << bit % to);
}

bool eval_movement(const Operation *op)
{
    switch (op->instr->op) {
    case OP_IOTA: eval_iota(op); break;
    case OP_BITCAST_CONVERT: eval_bitcast_convert(op); break;
    case OP_RESHAPE: memcpy(op->out->data, op->in->data, (size_t)shape_bytes(op->out->shape)); break;
    case OP_GATHER: eval_gather(op); break;
    case OP_PAD:
    case OP_CONCATENATE:
    case OP_DYNAMIC_UPDATE_SLICE: eval_placement(op); break;
    default: eval_view(op);
    }
    return true;
}
