//go:build linux

package uverbs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/driver/uverbs/abi"
	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
)

const uarSize = 4096

// A uarPage is one system page of UARs: a UAR object, or a page that the dynamic
// mmap command gave.
type uarPage struct {
	memory []byte
	// id is the adapter's number for the first UAR. Of a mapped page, only DevX reveals it.
	id uint32

	handle uint32 // of the object

	mapped bool
	index  int  // of the mapped page
	idle   bool // the mapped page has no handle
}

func (p *uarPage) destroy(d *device) error {
	// The kernel frees a mapped page only with its context, and will not map it twice.
	if p.mapped {
		p.idle = true
		return nil
	}
	if err := d.free("a UAR", abi.ObjectUAR, abi.MethodUARObjDestroy, ref(abi.AttrUARObjDestroyHandle, p.handle)); err != nil {
		return err
	}
	if p.memory == nil {
		return nil
	}
	return d.unmap(p.memory)
}

func (d *device) AllocUAR(kind driver.UARKind) (driver.UARPage, error) {
	return locked(d, d.allocUAR, kind)
}

func (d *device) allocUAR(kind driver.UARKind) (driver.UARPage, error) {
	var page *uarPage
	var err error
	switch {
	// The mmap command has no uncached pages to give, and objects work beside it.
	case kind != driver.UARBlueFlame:
		page, err = d.allocUARObject(abi.UARAllocTypeNC)
	case d.info.BlueFlameSize == 0:
		err = driver.Errorf(driver.CodeNotSupported, "%s has no BlueFlame: the kernel found that write-combining does not work", d.name).
			WithHint("use --mmio db")
	case d.info.UAR == driver.UARMmap:
		page, err = d.mapUARPage()
	default:
		page, err = d.allocUARObject(abi.UARAllocTypeBF)
	}
	if err != nil {
		return driver.UARPage{}, err
	}
	reply := driver.UARPage{Handle: driver.UAR(d.table.Add(page))}
	for i := range d.info.UARsPerPage {
		uar := dataplane.UAR{ID: dataplane.UARID(page.id + uint32(i)), Page: page.memory[i*uarSize:][:uarSize]}
		if kind == driver.UARBlueFlame {
			uar.RegisterSize = d.info.BlueFlameSize
		}
		reply.UARs = append(reply.UARs, uar)
	}
	return reply, nil
}

func (d *device) allocUARObject(kind uint64) (*uarPage, error) {
	page := &uarPage{}
	var offset uint64
	var length uint32
	err := d.node.call(abi.ObjectUAR, abi.MethodUARObjAlloc,
		created(abi.AttrUARObjAllocHandle, &page.handle),
		in(abi.AttrUARObjAllocType, kind),
		out(abi.AttrUARObjAllocMmapOffset, &offset),
		out(abi.AttrUARObjAllocMmapLength, &length),
		out(abi.AttrUARObjAllocPageID, &page.id))
	if err != nil {
		return nil, d.failUAR(err)
	}
	if page.memory, err = d.mapNode(int64(offset), int(length)); err != nil {
		_ = page.destroy(d) // The first error is the one to report.
		return nil, d.fail("map a UAR page", err)
	}
	return page, nil
}

func (d *device) mapUARPage() (*uarPage, error) {
	page, err := d.idleMappedPage()
	if err != nil {
		return nil, err
	}
	if d.info.DevX {
		err := d.node.call(abi.ObjectDevX, abi.MethodDevXQueryUAR,
			in(abi.AttrDevXQueryUARUserIdx, d.registerIndex(page, driver.Register{})), out(abi.AttrDevXQueryUARDevIdx, &page.id))
		if err != nil {
			return nil, d.fail("ask for a UAR's number", err)
		}
	}
	page.idle = false
	return page, nil
}

func (d *device) idleMappedPage() (*uarPage, error) {
	for _, page := range d.mappedPages {
		if page.idle {
			return page, nil
		}
	}
	index := len(d.mappedPages)
	if index == d.dynamicPages {
		return nil, driver.Errorf(driver.CodeNoUAR, "%s: the mmap interface gives a context at most %d UAR pages", d.name, d.dynamicPages).
			WithHint("ask for fewer registers, or use --uar object")
	}
	memory, err := d.mapNode(mmapOffset(abi.MmapAllocWC, index, os.Getpagesize()), os.Getpagesize())
	if err != nil {
		return nil, d.failUAR(err)
	}
	page := &uarPage{memory: memory, mapped: true, index: index, idle: true}
	d.mappedPages = append(d.mappedPages, page)
	return page, nil
}

func (d *device) failUAR(err error) error {
	// The kernel gives these for the firmware's "limit exceeded" and "no resources".
	if errors.Is(err, unix.ENOMEM) || errors.Is(err, unix.EAGAIN) {
		return driver.Errorf(driver.CodeNoUAR, "%s has no UAR page left: %w", d.name, err).
			WithHint("ask for fewer registers or threads, or stop other users of the adapter")
	}
	return d.fail("allocate a UAR page", err)
}

// registerIndex is how the kernel counts the registers of mapped pages.
func (d *device) registerIndex(page *uarPage, register driver.Register) uint32 {
	return uint32((page.index*d.info.UARsPerPage+register.UAR)*abi.BfregsPerUAR + register.Index)
}

func (d *device) findRegister(register driver.Register) (*uarPage, error) {
	if register.UAR < 0 || register.UAR >= d.info.UARsPerPage || register.Index < 0 || register.Index >= abi.BfregsPerUAR {
		return nil, driver.Errorf(driver.CodeInvalid, "a page has no register %d in UAR %d", register.Index, register.UAR)
	}
	return driver.Lookup[*uarPage](&d.table, register.Page)
}
