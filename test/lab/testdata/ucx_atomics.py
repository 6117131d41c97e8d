"""Has UCX run each of its atomic operations, in both widths, on this process's own
memory, and checks every result. ucx_perftest has no bitwise tests and checks nothing.
The environment chooses the transport. Layouts and numbers are those of ucp.h."""
import ctypes as c
import operator
import random

ADD, SWAP, CSWAP, AND, OR, XOR = range(6)
EFFECTS = {ADD: operator.add, SWAP: lambda _, new: new, AND: operator.and_, OR: operator.or_, XOR: operator.xor}
FEATURES_AMO32_AMO64, DATATYPE, REPLY_BUFFER, IN_PROGRESS = 1 << 2 | 1 << 3, 1 << 3, 1 << 5, 1

ucp = c.CDLL('libucp.so.0')
ucp.ucp_atomic_op_nbx.restype = ucp.ucp_worker_flush_nbx.restype = c.c_int64
ucp.ucp_request_check_status.restype = c.c_int8


def parameters(*words):
    """Every structure here starts with a mask of the fields given, and has 8 bytes to a field."""
    return (c.c_uint64 * 64)(*words)


def make(function, *arguments, results=1):
    made = [c.c_void_p() for _ in range(results)]
    status = function(*arguments, *map(c.byref, made)) & 0xff
    assert status == 0, (function.__name__, status)
    return made[0]


def finish(request):
    assert request >= 0, request
    if request:
        while (status := ucp.ucp_request_check_status(c.c_void_p(request))) == IN_PROGRESS:
            ucp.ucp_worker_progress(worker)
        assert status == 0, status
        ucp.ucp_request_free(c.c_void_p(request))


context = make(ucp.ucp_init_version, 1, 18, parameters(1, FEATURES_AMO32_AMO64), None)
worker = make(ucp.ucp_worker_create, context, parameters())
endpoint = make(ucp.ucp_ep_create, worker, parameters(1, make(ucp.ucp_worker_get_address, worker, results=2).value))
memory = (c.c_uint64 * 2)()
mapping = make(ucp.ucp_mem_map, context, parameters(3, c.addressof(memory), c.sizeof(memory)))
key = make(ucp.ucp_ep_rkey_unpack, endpoint, make(ucp.ucp_rkey_pack, context, mapping, results=2))

random.seed(7)
checked = 0
for word in c.c_uint32, c.c_uint64:
    size = c.sizeof(word)
    before, target = word.from_buffer(memory), word.from_buffer(memory, size)
    for op, matching in [(op, False) for op in range(6)] * 3 + [(CSWAP, True)]:
        old, value, swap = (random.getrandbits(8 * size) for _ in range(3))
        target.value, before.value, value = old, 0, old if matching else value
        # A compare-swap takes its new value from the reply buffer.
        operand, reply = word(value), word(swap)
        request = parameters(DATATYPE | REPLY_BUFFER, 0, 0, size << 3, 0, c.addressof(reply))
        finish(ucp.ucp_atomic_op_nbx(endpoint, op, c.byref(operand), c.c_size_t(1), c.byref(target), key, request))
        want = (swap if matching else old) if op == CSWAP else word(EFFECTS[op](old, value)).value
        assert (reply.value, target.value, before.value) == (old, want, 0), (size, op, old, value, reply, target)
        checked += 1
finish(ucp.ucp_worker_flush_nbx(worker, parameters()))
print(checked, 'atomics agree')
