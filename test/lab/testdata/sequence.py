"""sequence.py FILE GID_INDEX posts the work in FILE through libmlx5, from mlx5_0
to mlx5_1, as internal/conformance/sequence_test.go does through this project."""
import sys

import pyverbs.enums as e
import pyverbs.providers.mlx5.mlx5_enums as dve
from pyverbs.addr import AH, AHAttr, GlobalRoute
from pyverbs.cq import CQ, CompChannel
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.providers.mlx5.mlx5dv import (
    Mlx5Context, Mlx5DVContextAttr, Mlx5DVDCInitAttr, Mlx5DVQPInitAttr, Mlx5QP)
from pyverbs.providers.mlx5.mlx5dv_mkey import Mlx5Mkey, Mlx5MrInterleaved
from pyverbs.qp import QPAttr, QPCap, QPInitAttrEx
from pyverbs.srq import SRQ, SrqAttr, SrqInitAttr
from pyverbs.wr import SGE, RecvWR

GID_INDEX = int(sys.argv[2])
QKEY, DC_KEY = 0x11111111, 0x1122334455
VALUE, COMPARE, IMMEDIATE = 0x1112131415161718, 0x2122232425262728, 0x01020304
REMOTE_ACCESS = e.IBV_ACCESS_REMOTE_WRITE | e.IBV_ACCESS_REMOTE_READ | e.IBV_ACCESS_REMOTE_ATOMIC
KEY_ACCESS = e.IBV_ACCESS_LOCAL_WRITE | e.IBV_ACCESS_REMOTE_READ
SENDS = e.IBV_QP_EX_WITH_SEND | e.IBV_QP_EX_WITH_SEND_WITH_IMM
RELIABLE = (SENDS | e.IBV_QP_EX_WITH_RDMA_WRITE | e.IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | e.IBV_QP_EX_WITH_RDMA_READ |
            e.IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | e.IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP)
FLAGS = {'fence': e.IBV_SEND_FENCE, 'solicited': e.IBV_SEND_SOLICITED, 'signalled': e.IBV_SEND_SIGNALED}


class Side:
    def __init__(self, name):
        self.context = Mlx5Context(Mlx5DVContextAttr(dve.MLX5DV_CONTEXT_FLAGS_DEVX), name=name)
        self.pd = PD(self.context)
        self.mr = MR(self.pd, 1 << 16, e.IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS)
        self.mr.write(bytes(range(256)), 256)
        self.channel = CompChannel(self.context)

    def create(self, kind, ops=0, receives=32, srq=None, dv=None):
        cq = CQ(self.context, 255, None, self.channel)
        cap = QPCap(max_send_wr=64, max_recv_wr=receives, max_send_sge=3, max_recv_sge=min(receives, 1),
                    max_inline_data=256)
        mask = e.IBV_QP_INIT_ATTR_PD | (e.IBV_QP_INIT_ATTR_SEND_OPS_FLAGS if ops else 0)
        attr = QPInitAttrEx(qp_type=kind, scq=cq, rcq=cq, srq=srq, cap=cap, pd=self.pd, comp_mask=mask,
                            send_ops_flags=ops)
        return Mlx5QP(self.context, attr, dv or Mlx5DVQPInitAttr()), cq

    def address(self):
        route = GlobalRoute(dgid=self.context.query_gid(1, GID_INDEX), sgid_index=GID_INDEX, hop_limit=64,
                            flow_label=0x12345, traffic_class=0x68)
        return AHAttr(dlid=self.context.query_port(1).lid, sl=2, is_global=1, gr=route)


def towards(peer, qpn=0):
    attr = QPAttr(path_mtu=e.IBV_MTU_1024)
    attr.ah_attr, attr.dest_qp_num, attr.qkey, attr.qp_access_flags = peer.address(), qpn, QKEY, REMOTE_ACCESS
    attr.max_rd_atomic = attr.max_dest_rd_atomic = 4
    attr.min_rnr_timer, attr.timeout, attr.retry_cnt, attr.rnr_retry = 12, 14, 7, 7
    return attr


def dc(**fields):
    return Mlx5DVQPInitAttr(comp_mask=dve.MLX5DV_QP_INIT_ATTR_MASK_DC, dc_init_attr=Mlx5DVDCInitAttr(**fields))


a, b = Side('mlx5_0'), Side('mlx5_1')
umr = Mlx5DVQPInitAttr(comp_mask=dve.MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS,
                       send_ops_flags=dve.MLX5DV_QP_EX_WITH_MR_LIST | dve.MLX5DV_QP_EX_WITH_MR_INTERLEAVED)
lanes = {
    'rc': a.create(e.IBV_QPT_RC, RELIABLE | e.IBV_QP_EX_WITH_LOCAL_INV, dv=umr),
    'ud': a.create(e.IBV_QPT_UD, SENDS),
    'dc': a.create(e.IBV_QPT_DRIVER, RELIABLE, receives=0, dv=dc()),
}
srq = SRQ(b.pd, SrqInitAttr(SrqAttr(max_wr=255)))
connected, _ = b.create(e.IBV_QPT_RC, SENDS)
datagrams, _ = b.create(e.IBV_QPT_UD, SENDS)
dct, _ = b.create(e.IBV_QPT_DRIVER, receives=0, srq=srq, dv=dc(dc_type=dve.MLX5DV_DCTYPE_DCT, dct_access_key=DC_KEY))
lanes['rc'][0].to_rts(towards(b, connected.qp_num))
lanes['ud'][0].to_rts(towards(b))
# pyverbs would give an initiator no path; UCX gives it one that leads nowhere.
dci, own_path, nowhere = lanes['dc'][0], towards(a), a.address()
nowhere.dlid, nowhere.dgid = 0, ':'.join(['0000'] * 8)
own_path.ah_attr = nowhere
dci.to_init(own_path)
own_path.qp_state = e.IBV_QPS_RTR
dci.modify(own_path, e.IBV_QP_STATE | e.IBV_QP_PATH_MTU | e.IBV_QP_AV)
own_path.qp_state = e.IBV_QPS_RTS
dci.modify(own_path, e.IBV_QP_STATE | e.IBV_QP_TIMEOUT | e.IBV_QP_RETRY_CNT | e.IBV_QP_RNR_RETRY | e.IBV_QP_SQ_PSN |
           e.IBV_QP_MAX_QP_RD_ATOMIC)
connected.to_rts(towards(a, lanes['rc'][0].qp_num))
datagrams.to_rts(towards(a))
dct.to_rtr(towards(b))
for queue in [connected, datagrams, srq] * 16:
    queue.post_recv(RecvWR(num_sge=1, sg=[SGE(b.mr.buf, 4096, b.mr.lkey)]))
handle = AH(a.pd, attr=b.address())
key = Mlx5Mkey(a.pd, dve.MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT, 4)


def add(transport, qp, op, lengths, *flags):
    segments = [SGE(a.mr.buf + 0x2100 + 0x400 * i, int(n), a.mr.lkey) for i, n in enumerate(lengths.split('+'))]
    strands = [Mlx5MrInterleaved(addr=s.addr, bytes_count=s.length, bytes_skip=5, lkey=s.lkey) for s in segments]
    remote = b.mr.rkey, b.mr.buf + 0x1230
    qp.wr_flags = sum(FLAGS.get(flag, 0) for flag in flags) | (e.IBV_SEND_INLINE if op.startswith('key') else 0)
    {
        'send': qp.wr_send,
        'send-imm': lambda: qp.wr_send_imm(IMMEDIATE),
        'write': lambda: qp.wr_rdma_write(*remote),
        'write-imm': lambda: qp.wr_rdma_write_imm(*remote, IMMEDIATE),
        'read': lambda: qp.wr_rdma_read(*remote),
        'fetch-add': lambda: qp.wr_atomic_fetch_add(*remote, VALUE),
        'compare-swap': lambda: qp.wr_atomic_cmp_swp(*remote, COMPARE, VALUE),
        'key-list': lambda: qp.wr_mr_list(key, KEY_ACCESS, segments),
        'key-pattern': lambda: qp.wr_mr_interleaved(key, KEY_ACCESS, 3, strands),
        'invalidate': lambda: qp.wr_local_inv(key.lkey),
    }[op]()
    if op.startswith(('key', 'invalidate')):
        return
    if transport == 'ud':
        qp.wr_set_ud_addr(handle, datagrams.qp_num, QKEY)
    if transport == 'dc':
        qp.wr_set_dc_addr(handle, dct.qp_num, DC_KEY)
    if 'inline' in flags:
        qp.wr_set_inline_data(a.mr.buf, segments[0].length)
    else:
        qp.wr_set_sge_list(len(segments), segments)


for line in open(sys.argv[1]):
    if line.startswith('#'):
        continue
    transport, rest = line.split(' ', 1)
    qp, cq = lanes[transport]
    if rest.startswith('arm'):
        cq.req_notify('solicited' in rest)
        continue
    qp.wr_start()
    for request in (rest + ' signalled').split(','):
        add(transport, qp, *request.split())
    qp.wr_complete()
    completions = []
    while not completions:
        _, completions = cq.poll()
    assert completions[0].status == e.IBV_WC_SUCCESS, (line, completions[0].status)
