// SPDX-License-Identifier: GPL-2.0-only
// Describes the Ethos-U65 fixture to an x86 guest. The ID PRP0001 makes Linux match the device by
// its compatible string, as it would from a device tree. The numbers match selftests/stock/lab.sh.
DefinitionBlock ("", "SSDT", 2, "NPULAB", "ETHOSU", 1)
{
	Device (\_SB.ETHU)
	{
		Name (_HID, "PRP0001")
		Name (_CRS, ResourceTemplate () {
			Memory32Fixed (ReadWrite, 0xfed60000, 0x1000)
			Interrupt (ResourceConsumer, Level, ActiveHigh, Exclusive) { 6 }
		})
		Name (_DSD, Package () {
			ToUUID ("daffd814-6eba-4d8c-8a91-bc9bbf4aa301"),
			Package () { Package () { "compatible", "arm,ethos-u65" } }
		})
	}
}
