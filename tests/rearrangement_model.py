"""Rearranging and sorting instructions, one element at a time, on an array of UB's bytes. Addresses count bytes."""

import math

import numpy as np


def brcb(ub, size, dst, src, repeats, block_stride, repeat_stride):
    after = ub.copy()
    for repeat in range(repeats):
        for block in range(8):
            for byte in range(32):
                place = dst + 32 * (repeat * repeat_stride + block * block_stride) + byte
                after[place] = ub[src + (8 * repeat + block) * size + byte % size]
    return after


def gatherb(ub, dst, src, offsets, block_stride, repeat_stride):
    after = ub.copy()
    for i, offset in enumerate(offsets.tolist()):
        place = dst + 32 * (i // 8 * repeat_stride + i % 8 * (block_stride or 1))
        after[place : place + 32] = ub[src + offset : src + offset + 32]
    return after


_NIBBLES = {1: 0b0101, 2: 0b1010, 3: 0b0001, 4: 0b0010, 5: 0b0100, 6: 0b1000, 7: 0b1111}


def gather_mask(ub, size, dst, src, pattern, bits, length, block_stride, repeats, repeat_stride, bits_stride):
    """Pattern 0 stands for the tensor at `bits`. Gives the bytes and the count."""
    after, kept = ub.copy(), 0
    for repeat in range(repeats):
        for i in range(length):
            if pattern:
                keep = _NIBBLES[pattern] >> i % 4 & 1
            else:
                keep = ub[bits + 32 * repeat * bits_stride + i // 8] >> i % 8 & 1
            if keep:
                place = src + 32 * (repeat * repeat_stride + i * size // 32 * block_stride) + i * size % 32
                after[dst + kept * size : dst + (kept + 1) * size] = ub[place : place + size]
                kept += 1
    return after, kept


def trans_data_to_5hd(ub, size, targets, sources, dst_high, src_high, repeats, dst_stride, src_stride):
    after = ub.copy()
    for step in [1] if repeats == 1 else range(repeats):
        for row in range(16):
            for column in range(8 if size == 4 else 16):
                source = sources[row] + 32 * step * src_stride + column * size + (16 if size == 1 and src_high else 0)
                if size == 4:
                    target = targets[2 * column + row // 8] + row % 8 * size
                else:
                    target = targets[column] + row * size + (16 if size == 1 and dst_high else 0)
                target += 32 * step * dst_stride
                after[target : target + size] = ub[source : source + size]
    return after


def bilinear(ub, dst, blocks, weights, lanes, terms, per_block, block_stride, result_stride, results):
    """`blocks` holds the address of each gathered block."""
    after, halves = ub.copy(), ub.view(np.float16)
    for result in range(results):
        for lane in lanes:
            total = np.float16(0)
            for repeat in range(result * terms, (result + 1) * terms):
                block = 8 * repeat + lane // 16
                total += halves[blocks[block] // 2 + lane % 16] * weights[block if per_block else repeat]
            place = dst // 2 + result * result_stride + lane // 16 * 16 * block_stride + lane % 16
            after.view(np.float16)[place] = total
    return after


def beats(score, other):
    return not math.isnan(other) and (math.isnan(score) or score > other)


def ranked(records):
    """Pairs of a score and an index, by insertion."""
    result = []
    for record in records:
        place = len(result)
        while place and beats(record[0], result[place - 1][0]):
            place -= 1
        result.insert(place, record)
    return result


def merged(lists, suspends=False):
    """The records, and how many came from each list."""
    result, taken = [], [0] * len(lists)
    while True:
        live = [i for i, records in enumerate(lists) if taken[i] < len(records)]
        if not live or (suspends and len(live) < len(lists)):
            return result, taken
        winner = live[0]
        for i in live[1:]:
            if beats(lists[i][taken[i]][0], lists[winner][taken[winner]][0]):
                winner = i
        result.append(lists[winner][taken[winner]])
        taken[winner] += 1


def packed(records):
    data = b"".join(score.tobytes().ljust(4, b"\0") + int(index).to_bytes(4, "little") for score, index in records)
    return np.frombuffer(data, np.uint8)
