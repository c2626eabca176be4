package main

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	clusterDomain = "cluster.local"
	maxQueryBytes = 4096
)

// startDNS stands in for CoreDNS, whose image the node cannot pull. It knows only the full names of Services.
// A Pod's resolver finds the shorter ones through the search list that the kubelet gives it.
func startDNS(ctx context.Context, services corev1client.ServicesGetter) error {
	connection, err := net.ListenPacket("udp", nodeIP+":53")
	if err != nil {
		return err
	}
	go func() {
		fmt.Fprintln(os.Stderr, "node: DNS has stopped:", serveDNS(ctx, connection, services))
	}()
	return nil
}

// serveDNS returns when the connection fails or is closed.
func serveDNS(ctx context.Context, connection net.PacketConn, services corev1client.ServicesGetter) error {
	buffer := make([]byte, maxQueryBytes)
	for {
		size, sender, err := connection.ReadFrom(buffer)
		if err != nil {
			return err
		}
		var query dnsmessage.Message
		if query.Unpack(buffer[:size]) != nil || len(query.Questions) != 1 {
			continue
		}
		reply := dnsmessage.Message{
			Header:    dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true},
			Questions: query.Questions,
		}
		reply.Answers, reply.RCode = lookUp(ctx, services, query.Questions[0])
		packed, err := reply.Pack()
		if err != nil {
			return err
		}
		_, _ = connection.WriteTo(packed, sender) // A resolver asks again.
	}
}

// lookUp asks the API server each time, so a Service has its name from the moment it is created.
func lookUp(ctx context.Context, services corev1client.ServicesGetter, question dnsmessage.Question) ([]dnsmessage.Resource, dnsmessage.RCode) {
	shortName, isInCluster := strings.CutSuffix(strings.ToLower(question.Name.String()), ".svc."+clusterDomain+".")
	labels := strings.Split(shortName, ".")
	if !isInCluster || len(labels) != 2 {
		return nil, dnsmessage.RCodeNameError
	}
	service, err := services.Services(labels[1]).Get(ctx, labels[0], metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, dnsmessage.RCodeNameError
	}
	if err != nil {
		return nil, dnsmessage.RCodeServerFailure
	}
	// A headless Service has no address.
	address, err := netip.ParseAddr(service.Spec.ClusterIP)
	if err != nil || question.Type != dnsmessage.TypeA {
		return nil, dnsmessage.RCodeSuccess
	}
	answer := dnsmessage.Resource{
		Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
		Body:   &dnsmessage.AResource{A: address.As4()},
	}
	return []dnsmessage.Resource{answer}, dnsmessage.RCodeSuccess
}
