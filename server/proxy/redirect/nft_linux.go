package redirect

// This file gives the words of nft's language, as what the kernel takes for them.

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

const (
	// socketBufferBytes holds a transaction with every other port in a set, since it must be sent in one piece.
	socketBufferBytes = 2 << 20
	// elementsPerMessage keeps a list of set elements under netlink's 64 KiB, which the library does not check.
	elementsPerMessage = 1024
	// answerTimeout ends the library's wait for an answer to each message, when the kernel has sent one error for all.
	answerTimeout = time.Minute
)

// table collects one transaction. The kernel changes nothing before commit.
type table struct {
	conn  *nftables.Conn
	table *nftables.Table
}

// replaceTable starts an empty inet table in place of any of that name.
func replaceTable(name string) (table, error) {
	conn, err := nftables.New(nftables.WithSockOptions(prepareSocket))
	if err != nil {
		return table{}, err
	}
	// A kernel without nftables fails here at once. In commit, it would take answerTimeout.
	if _, err := conn.ListTablesOfFamily(nftables.TableFamilyINet); err != nil {
		return table{}, fmt.Errorf("list the tables of nftables: %w", err)
	}
	t := &nftables.Table{Family: nftables.TableFamilyINet, Name: name}
	conn.AddTable(t) // Deleting a table that does not exist would be an error.
	conn.DelTable(t)
	conn.AddTable(t)
	return table{conn, t}, nil
}

func prepareSocket(socket *netlink.Conn) error {
	return errors.Join(
		socket.SetWriteBuffer(socketBufferBytes),
		socket.SetReadBuffer(socketBufferBytes),
		socket.SetDeadline(time.Now().Add(answerTimeout)),
	)
}

func (t table) commit() error {
	err := t.conn.Flush()
	// The library lists an error for each message, and the later ones follow from the first.
	if first, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("the kernel refused the table inet %s: %w", t.table.Name, first)
	}
	return err
}

// portSet takes ranges that are sorted and do not touch.
func (t table) portSet(name string, ranges []portRange) (*nftables.Set, error) {
	var elements []nftables.SetElement
	for _, r := range ranges {
		elements = append(elements, nftables.SetElement{Key: portBytes(r.first)})
		// An interval ends before its end element, and without one it goes on to the last port.
		if r.last < math.MaxUint16 {
			elements = append(elements, nftables.SetElement{Key: portBytes(r.last + 1), IntervalEnd: true})
		}
	}
	set := &nftables.Set{Table: t.table, Name: name, KeyType: nftables.TypeInetService, Interval: true}
	if err := t.conn.AddSet(set, nil); err != nil {
		return nil, err
	}
	for chunk := range slices.Chunk(elements, elementsPerMessage) {
		if err := t.conn.SetAddElements(set, chunk); err != nil {
			return nil, err
		}
	}
	return set, nil
}

type chain struct {
	conn  *nftables.Conn
	chain *nftables.Chain
}

// chain adds one that is only jumped to.
func (t table) chain(name string) chain {
	return chain{t.conn, t.conn.AddChain(&nftables.Chain{Table: t.table, Name: name})}
}

// baseChain adds one that sees the packets at a hook.
func (t table) baseChain(name string, kind nftables.ChainType, hook *nftables.ChainHook, priority nftables.ChainPriority) chain {
	return chain{t.conn, t.conn.AddChain(&nftables.Chain{Table: t.table, Name: name, Type: kind, Hooknum: hook, Priority: &priority})}
}

// clause is a match or an action of a rule.
type clause []expr.Any

func (c chain) rule(clauses ...clause) {
	c.conn.AddRule(&nftables.Rule{Table: c.chain.Table, Chain: c.chain, Exprs: slices.Concat(clauses...)})
}

// register holds what a clause has loaded, until it compares it.
const register = unix.NFT_REG_1

const (
	is    = expr.CmpOpEq
	isNot = expr.CmpOpNeq
)

func meta(key expr.MetaKey) expr.Any {
	return &expr.Meta{Key: key, Register: register}
}

func payload(header expr.PayloadBase, offset, length uint32) expr.Any {
	return &expr.Payload{Base: header, Offset: offset, Len: length, DestRegister: register}
}

func mask(bits uint32) expr.Any {
	return &expr.Bitwise{SourceRegister: register, DestRegister: register, Len: 4, Mask: uint32Bytes(bits), Xor: uint32Bytes(0)}
}

func compare(op expr.CmpOp, value ...byte) expr.Any {
	return &expr.Cmp{Op: op, Register: register, Data: value}
}

func uint32Bytes(value uint32) []byte {
	return binaryutil.NativeEndian.PutUint32(value)
}

func portBytes(port uint16) []byte {
	return binaryutil.BigEndian.PutUint16(port)
}

// ipFamily is IPv4 or IPv6, with the places of the addresses in its header.
type ipFamily struct {
	nfproto                  byte
	saddrOffset, daddrOffset uint32
}

func familyOf(address netip.Addr) ipFamily {
	if address.Is4() {
		return ipFamily{nfproto: unix.NFPROTO_IPV4, saddrOffset: 12, daddrOffset: 16}
	}
	return ipFamily{nfproto: unix.NFPROTO_IPV6, saddrOffset: 8, daddrOffset: 24}
}

func saddr(op expr.CmpOp, address netip.Addr) clause {
	return addressAt(familyOf(address).saddrOffset, op, address)
}

func daddr(address netip.Addr) clause {
	return addressAt(familyOf(address).daddrOffset, is, address)
}

// addressAt matches no packet of the other IP family, whatever op is.
func addressAt(offset uint32, op expr.CmpOp, address netip.Addr) clause {
	value := address.AsSlice()
	return clause{
		meta(expr.MetaKeyNFPROTO), compare(is, familyOf(address).nfproto),
		payload(expr.PayloadBaseNetworkHeader, offset, uint32(len(value))), compare(op, value...),
	}
}

func l4proto(protocol byte) clause {
	return clause{meta(expr.MetaKeyL4PROTO), compare(is, protocol)}
}

// loadDport is right for both TCP and UDP.
func loadDport() expr.Any {
	return payload(expr.PayloadBaseTransportHeader, 2, 2)
}

func dport(port uint16) clause {
	return clause{loadDport(), compare(is, portBytes(port)...)}
}

func dportIn(set *nftables.Set) clause {
	return clause{loadDport(), &expr.Lookup{SourceRegister: register, SetName: set.Name, SetID: set.ID}}
}

func iifname(name string) clause {
	return clause{meta(expr.MetaKeyIIFNAME), compare(is, []byte(name+"\x00")...)}
}

func oifname(name string) clause {
	return clause{meta(expr.MetaKeyOIFNAME), compare(is, []byte(name+"\x00")...)}
}

// skuid matches the user of the sending socket, which is known only at the output hook.
func skuid(user uint32) clause {
	return clause{meta(expr.MetaKeySKUID), compare(is, uint32Bytes(user)...)}
}

func mark(bits uint32, op expr.CmpOp, value uint32) clause {
	return clause{meta(expr.MetaKeyMARK), mask(bits), compare(op, uint32Bytes(value)...)}
}

// The bits of "ct state" and of "ct status".
const (
	stateInvalid     = expr.CtStateBitINVALID
	stateEstablished = expr.CtStateBitESTABLISHED
	stateRelated     = expr.CtStateBitRELATED
	statusDNAT       = 1 << 5
)

// ct matches a connection that has any of the bits.
func ct(key expr.CtKey, bits uint32) clause {
	return clause{&expr.Ct{Key: key, Register: register}, mask(bits), compare(isNot, uint32Bytes(0)...)}
}

// dnatToPort names a family because older kernels translate nothing without one.
func dnatToPort(family ipFamily, port uint16) clause {
	return clause{
		&expr.Immediate{Register: register, Data: portBytes(port)},
		&expr.NAT{Type: expr.NATTypeDestNAT, Family: uint32(family.nfproto), RegProtoMin: register},
	}
}

func jump(to chain) clause {
	return clause{&expr.Verdict{Kind: expr.VerdictJump, Chain: to.chain.Name}}
}

var (
	tcp    = l4proto(unix.IPPROTO_TCP)
	udp    = l4proto(unix.IPPROTO_UDP)
	icmp   = l4proto(unix.IPPROTO_ICMP)
	icmpv6 = l4proto(unix.IPPROTO_ICMPV6)

	accept                    = clause{&expr.Verdict{Kind: expr.VerdictAccept}}
	drop                      = clause{&expr.Verdict{Kind: expr.VerdictDrop}}
	rejectWithTCPReset        = clause{&expr.Reject{Type: unix.NFT_REJECT_TCP_RST}}
	rejectWithPortUnreachable = clause{&expr.Reject{Type: unix.NFT_REJECT_ICMPX_UNREACH, Code: unix.NFT_REJECT_ICMPX_PORT_UNREACH}}
)
